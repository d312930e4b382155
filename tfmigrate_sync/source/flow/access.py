"""Reads an attribute of any value, or calls it."""

from tfmigrate_sync.source.flow import operations
from tfmigrate_sync.source.flow.state import State
from tfmigrate_sync.source.flow.values import Call, Opaque, Thing, Value, unknown


def attribute(state: State, owner: Value, name: str) -> Value:
    data = owner.data
    if isinstance(data, Opaque):
        if data.options:
            return operations.each_option(state, owner, lambda option: attribute(state, option, name))
        return state.library(f"{data.name}.{name}").depending_on(owner.sources)
    if isinstance(data, Thing):
        return data.attribute(state, name).depending_on(owner.sources)
    return operations.method(state, owner, name)


def invoke(function: Value, call: Call) -> Value:
    data = function.data
    if isinstance(data, Opaque):
        if data.options:
            return operations.each_option(call.state, function, lambda option: invoke(option, call))
        if data.name.endswith(".get"):
            call.state.mention(function, call.args[:1])
        return Value(Opaque(f"{data.name}()"), unknown(function, call.unknown_result()).sources)
    if isinstance(data, Thing):
        return data.call(call).depending_on(function.sources)
    return unknown(function, call.unknown_result())

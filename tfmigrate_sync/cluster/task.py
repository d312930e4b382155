"""Runs one task: opens its port, waits for its peers, and starts the script."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from tfmigrate_sync.cluster import addresses
from tfmigrate_sync.cluster.assignment import Assignment
from tfmigrate_sync.cluster.peers import Peers, Timeouts
from tfmigrate_sync.cluster.supervisor import PeerSupervisor
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import orders, ports
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.messages import JobOrder, TaskOrder
from tfmigrate_sync.launch.outcome import Failure
from tfmigrate_sync.launch.supervisor import Listeners


@dataclass(frozen=True)
class Network:
    timeouts: Timeouts
    listen: str | None = None  # the host to listen on, if not that of the task's address


def run_task(
    launcher: Launcher,
    assignment: Assignment,
    network: Network,
    listeners: Listeners,
    say: Callable[[str], None],
    verbose: bool = False,
) -> Failure | None:
    """Returns when the whole job has ended, with the failure that ended it, on whichever task that was."""
    plan = assignment.plan
    orders.check(plan)
    host, number = ports.split(assignment.address_of(assignment.place))
    peers = Peers(assignment, network.timeouts)
    hosts = addresses.own_hosts(network.listen or host, _hosts(assignment), peers.deadline, say)
    with closing(_open(number, hosts)) as port, peers:
        if failure := peers.gather(port, hosts, say):
            return failure
        guards = [guard.fileno() for guard in port.guards]
        job = JobOrder((order_for(assignment, verbose),), len(guards), plan.kind == "legacy", Path.cwd(), None, None)
        with launcher.start(job, guards, stdin=True) as (keeper, [task]):
            return PeerSupervisor(job, keeper, task, listeners, plan, peers, say).supervise().failure


def order_for(assignment: Assignment, verbose: bool = False) -> TaskOrder:
    """The task's GPU and its share of the cores follow from which other tasks are on this machine."""
    plan, own_host = assignment.plan, ports.split(assignment.address_of(assignment.place))[0]
    near = [host for host in _hosts(assignment) if host == own_host or addresses.is_this_machine(host)]
    local = [place for place in plan.places if ports.split(assignment.address_of(place))[0] in near]
    neighbours = orders.for_tasks(plan, assignment.cluster, True, verbose, local, assignment.cores)
    [order] = [each for each in neighbours if (each.task.job, each.task.index) == assignment.place]
    variables = {
        "no_grpc_proxy": ",".join(["127.0.0.1", "localhost", *_hosts(assignment)]),
        "GRPC_DNS_RESOLVER": os.environ.get("GRPC_DNS_RESOLVER", "native"),  # gRPC's own knows only DNS and /etc/hosts
    }
    return replace(order, environment=order.environment | variables, reads_input=True)


def _hosts(assignment: Assignment) -> list[str]:
    return list(dict.fromkeys(ports.split(assignment.address_of(place))[0] for place in assignment.plan.places))


def _open(number: int, hosts: list[str]) -> ports.Port:
    try:
        return ports.Port(number, hosts)
    except (OSError, OverflowError) as error:
        raise Refusal(f"cannot listen on port {number}: {getattr(error, 'strerror', error)}") from None

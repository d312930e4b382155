# mypy: allow-untyped-defs
"""Gives the script the addresses really in use, and one server, which other machines cannot reach."""

from __future__ import absolute_import

import os
import socket
import stat
import threading
from contextlib import closing

import tensorflow as tf
from tensorflow.python.client.session import BaseSession

SO_BINDTODEVICE = 25  # from <asm-generic/socket.h>


class Server(object):
    def __init__(self, bridge, task):
        self._bridge, self._job, self._index = bridge, str(task["job"]), task["index"]
        self._cluster = {str(job): [str(each) for each in addresses] for job, addresses in task["cluster"].items()}
        self.device = "/job:%s/task:%d" % (self._job, self._index)
        self._server = None
        self._aliases = {}  # the real addresses, by the script's
        self._open, self._describe = tf.train.Server.__init__, tf.train.ClusterSpec.__init__
        self._patch_tensorflow()

    def start(self):
        if self._server is None:
            server, address = object.__new__(tf.train.Server), self._cluster[self._job][self._index]
            # It listens on every interface from here on, but serves nobody before `start`.
            self._open(server, self._cluster, self._job, self._index, start=False)
            try:
                _close_to_others(int(address.rpartition(":")[2]))
            except socket.error as error:
                self._bridge.ask("refused", "cannot close the old server to other machines: %s" % error)
            self._start(server)
            self._server = server
        return self._server

    def _patch_tensorflow(self):
        open_session, self._start = BaseSession.__init__, tf.train.Server.start

        def describe(spec, cluster):
            self._describe(spec, cluster)
            jobs = spec.as_dict()
            for job, addresses in jobs.items():
                self._aliases.update(zip(addresses, self._cluster.get(job, ())))
            self._describe(spec, {job: self._cluster.get(job, []) for job in jobs})

        def share_one_server(server, *_, **__):
            vars(server).update(vars(self.start()))

        def join(_):
            self._bridge.ask("ended")
            threading.Event().wait()

        def open_on_real_address(session, target="", graph=None, config=None):
            if target:
                address = self._aliases.get(tf.compat.as_str(target).strip()[len("grpc://") :])
                own = self.start().target
                target = "grpc://" + address if address else own
            tolerant = tf.ConfigProto()
            tolerant.MergeFrom(config or tf.ConfigProto())
            tolerant.allow_soft_placement = True  # the GPUs that the script names may not be here
            open_session(session, target, graph, tolerant)

        tf.train.ClusterSpec.__init__, BaseSession.__init__ = describe, open_on_real_address
        tf.train.Server.__init__, tf.train.Server.join = share_one_server, join
        tf.train.Server.start = tf.train.Server.__del__ = lambda _: None


def _close_to_others(port):
    listeners = 0
    for name in os.listdir("/proc/self/fd"):
        if not (os.path.exists("/proc/self/fd/" + name) and stat.S_ISSOCK(os.fstat(int(name)).st_mode)):
            continue
        with closing(socket.fromfd(int(name), socket.AF_INET6, socket.SOCK_STREAM)) as each:
            if each.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN) and each.getsockname()[1] == port:
                each.setsockopt(socket.SOL_SOCKET, SO_BINDTODEVICE, b"lo")
                _turn_away_callers(each)
                listeners += 1
    if not listeners:
        raise socket.error("its socket was not found")


def _turn_away_callers(listener):
    """Those who came before it was closed. A task calls again."""
    listener.setblocking(False)
    try:
        while True:
            listener.accept()[0].close()
    except socket.error:
        pass

"""Answers the calls of sys.c, and lets a test change the machine and fill its rings."""

import itertools
import mmap
import os
import pathlib
import resource
import select
import socket
import struct
import tempfile
import threading
import time
from errno import EACCES, EBADF, EBUSY, EINVAL, ENODEV, ENOENT, ENOSPC, ENOTTY, EOPNOTSUPP, EPERM

import rig

from . import abi
from .event import Event
from .machines import MACHINES
from .ring import Ring

PMUS = "/sys/bus/event_source/devices"
SYSCTLS = dict(paranoid=2, max_sample_rate=100000, max_stack=127, mlock_kb=516)
UPROBE = 8
IOC_ENABLE, IOC_DISABLE, IOC_SET_OUTPUT, IOC_ID = 0, 1, 5, 7


def refuse_if(condition, code):
    if condition:
        raise OSError(int(code), os.strerror(code))


class Kernel:
    """`capability` is the caller's best: "sys_admin", "perfmon" or None. `memlock` is its limit on
    locked memory, in bytes, beyond what perf_event_mlock_kb allows for each CPU."""

    def __init__(self, machine="skylake", cpus=range(4), *, counters=4, capability="sys_admin",
                 memlock=None, branch_errno=None, **sysctls):
        self.machine, self.online, self.counters = MACHINES[machine], set(cpus), counters
        self.capability, self.memlock, self.branch_errno = capability, memlock, branch_errno
        self.sysctls = SYSCTLS | sysctls
        self.extra_files = {}  # By path: a text, or an OSError.
        self.attempts = []  # (attr, cpu, errno or 0) of each open.
        self.by_inode, self.rings = {}, {}
        self.ids = itertools.count(1000)
        self.lock = threading.RLock()

    def __enter__(self):
        self.fd_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (self.fd_limits[1],) * 2)
        self.folder = tempfile.TemporaryDirectory(prefix="perftap-")
        self.env = {"PERFTAP_FAKE_KERNEL": str(pathlib.Path(self.folder.name) / "kernel")}
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(self.env["PERFTAP_FAKE_KERNEL"])
        self.listener.listen()
        self.stopper, self.poller, self.handlers = os.eventfd(0), select.epoll(), {}
        self._watch(self.stopper, select.EPOLLIN, None)
        self._watch(self.listener.fileno(), select.EPOLLIN, self._accept)
        self.thread = threading.Thread(target=self._serve)
        self.thread.start()
        return self

    def __exit__(self, *_):
        os.eventfd_write(self.stopper, 1)
        self.thread.join()
        os.close(self.stopper)
        self.folder.cleanup()
        resource.setrlimit(resource.RLIMIT_NOFILE, self.fd_limits)

    def daemon(self, *args, **options):
        return rig.Daemon(*args, program="fake/perftapd", env=self.env, **options)

    def check(self, *args, **options):
        return rig.run("fake/perftapd", "--check", *args, env=os.environ | self.env, **options)

    def events(self, cpu=None, having=0, lacking=0):
        """The sampling events that are running, by the bits of their sample_type."""
        with self.lock:
            return [event for event in self.by_inode.values()
                    if event.active and event.ring and not event.is_sideband
                    and cpu in (None, event.cpu) and event.attr.sample_type & having == having
                    and not event.attr.sample_type & lacking]

    def sideband(self, cpu, kind, misc, body):
        with self.lock:
            owner, = (event for event in self.by_inode.values()
                      if event.cpu == cpu and event.active and event.attr.mmap)
        self.wait_for_room(owner, 2 * len(body) + 256)
        assert owner.output(owner.with_trailer(kind, misc, body, *struct.unpack_from("I", body)))

    def start_process(self, cpu, pid, path, base):
        """Tells of a process that has all of the file `path` mapped at `base`."""
        status, ids = os.stat(path), struct.pack("II", pid, pid)
        self.sideband(cpu, abi.COMM, 1 << 13, ids + abi.padded(path.name[:15]))
        self.sideband(cpu, abi.MMAP2, abi.MISC_USER, ids + struct.pack(
            "QQQIIQQII", base, status.st_size, 0, os.major(status.st_dev), os.minor(status.st_dev),
            status.st_ino, 0, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE)
            + abi.padded(str(path)))

    def wait_for_room(self, event, size):
        rig.wait_for(lambda: event.ring.room >= size, "the ring to drain")

    def deliver(self, event, sample):
        """Writes a sample once there is room, so that none is lost however slow the reader."""
        encoded = sample.encode(event.attr)
        self.wait_for_room(event, len(encoded))
        assert event.sample(encoded)

    def set_online(self, cpu, online):
        with self.lock:
            (self.online.add if online else self.online.discard)(cpu)
            for event in self.by_inode.values():
                if event.cpu == cpu and not online:
                    event.update_times()
                    event.dead = True

    @property
    def locked_bytes(self):
        return sum(ring.size + mmap.PAGESIZE for ring in self.rings.values())

    def _watch(self, fd, mask, handler):
        self.handlers[fd] = handler
        self.poller.register(fd, mask)

    def _forget(self, fd):
        self.poller.unregister(fd)
        del self.handlers[fd]
        os.close(fd)

    def _serve(self):
        try:
            while True:
                # Descriptors that were closed come first, as their closing did.
                ready = sorted(self.poller.poll(), key=lambda pair: pair[1] != select.EPOLLERR)
                for fd, _ in ready:
                    if fd == self.stopper:
                        return
                    with self.lock:
                        self.handlers[fd](fd)
        finally:  # Whoever waits for an answer then fails, rather than hangs.
            self.handlers.pop(self.listener.fileno())
            self.listener.close()
            self.handlers.pop(self.stopper)
            for fd in self.handlers:
                os.close(fd)
            self.poller.close()

    def _accept(self, _):
        self._watch(self.listener.accept()[0].detach(), select.EPOLLIN, self._answer)

    def _answer(self, fd):
        peer = socket.socket(fileno=fd)
        fds = []
        try:
            message = peer.recv(8192)
            if not message:
                raise ConnectionResetError
            call, *args = struct.unpack_from("4q", message)
            calls = (self._open, self._ioctl, self._read, self._map, self._unmap, self._file,
                     self._list)
            try:
                reply = calls[call](message[32:], *args) or b""
                if isinstance(reply, int):
                    fds, reply = [reply], b""
                reply = struct.pack("q", 0) + reply
            except OSError as error:
                reply = struct.pack("q", -error.errno)
            socket.send_fds(peer, [reply], fds)
        except ConnectionError:
            self._forget(fd)
        finally:
            peer.detach()
            for sent in fds:
                os.close(sent)

    def _check_permission(self, attr, pid):
        if self.capability == "sys_admin":
            return
        paranoid = self.sysctls["paranoid"]
        refuse_if(paranoid >= 3 or attr.type == UPROBE, EACCES)
        in_kernel = not attr.exclude_kernel or attr.branch_type & (abi.LEVELS & ~abi.Branch.USER)
        most_allowed = 0 if pid < 0 else 1 if in_kernel else 2
        refuse_if(not self.capability and paranoid > most_allowed, EACCES)

    def _find_pmu(self, attr, cpu):
        generic = attr.type in (abi.HARDWARE, abi.HW_CACHE)
        pmus = self.machine.pmus
        wanted = attr.config >> 32 if generic else attr.type
        if not wanted or wanted == abi.RAW and len(pmus) == 1:
            pmus = pmus[:1]
        else:
            refuse_if(generic and len(pmus) == 1, ENOENT)
            pmus = [pmu for pmu in pmus if pmu.type == wanted]
        refuse_if(not pmus or pmus[0].cpus is not None and cpu not in pmus[0].cpus, ENOENT)
        return pmus[0]

    def _admit(self, attr, pid, cpu):
        """Returns the PMU that counts it, or None if the kernel does."""
        has_branches = attr.sample_type & abi.Sampled.BRANCH_STACK
        refuse_if(has_branches and not attr.branch_type & ~abi.LEVELS, EINVAL)
        refuse_if(attr.stack_user % 8 or attr.stack_user >= 65535, EINVAL)
        self._check_permission(attr, pid)
        refuse_if(attr.freq and attr.period > self.sysctls["max_sample_rate"], EINVAL)
        pmu = None
        if attr.type in (abi.SOFTWARE, abi.TRACEPOINT, abi.BREAKPOINT, UPROBE):
            refuse_if(has_branches, EOPNOTSUPP)
        else:
            pmu = self._find_pmu(attr, cpu)
            refuse_if(attr.use_clockid and attr.clockid != time.CLOCK_MONOTONIC, EINVAL)
            code = has_branches and (self.branch_errno or self.machine.refuse_branches(attr))
            refuse_if(code, code)
        breakpoints = sum(event.cpu == cpu and event.attr.type == abi.BREAKPOINT
                          for event in self.by_inode.values()) if attr.type == abi.BREAKPOINT else 0
        refuse_if(breakpoints >= 4, ENOSPC)
        refuse_if(cpu not in self.online, ENODEV)
        return pmu

    def _open(self, data, pid, cpu, flags):
        attr = abi.Attr(data)
        try:
            pmu = self._admit(attr, -1 if flags & 4 else pid, cpu)
        except OSError as error:
            self.attempts.append((attr, cpu, error.errno))
            raise
        self.attempts.append((attr, cpu, 0))
        theirs, ours = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        event = self.by_inode[os.fstat(ours).st_ino] = Event(next(self.ids), attr, cpu, pmu, ours)
        self._watch(ours, 0, self._close)
        self._switch(event, not attr.disabled)
        return theirs

    def _close(self, fd):
        self._switch(self.by_inode.pop(os.fstat(fd).st_ino), False)
        self._forget(fd)

    def _switch(self, event, enabled):
        event.update_times()
        event.enabled = enabled
        if event.pmu:
            rivals = [other for other in self.by_inode.values()
                      if other.cpu == event.cpu and other.pmu and other.active]
            for rival in rivals:
                rival.update_times()
                rival.share = min(1, self.counters / len(rivals))

    def _event(self, inode):
        refuse_if(inode not in self.by_inode, EBADF)
        return self.by_inode[inode]

    def _ioctl(self, _, inode, command, target_inode):
        event = self._event(inode)
        if command == IOC_ID:
            return abi.words(event.id)
        if command == IOC_SET_OUTPUT:
            target = self._event(target_inode)
            refuse_if(not target.ring or target.cpu != event.cpu or event.id in self.rings
                      or target.attr.clockid != event.attr.clockid, EINVAL)
            event.ring = target.ring
        else:
            refuse_if(command not in (IOC_ENABLE, IOC_DISABLE), ENOTTY)
            self._switch(event, command == IOC_ENABLE)

    def _read(self, _, inode, *__):
        event = self._event(inode)
        event.update_times()
        return abi.words(event.written, event.enabled_ns, event.running_ns, event.lost)

    def _map(self, _, inode, size, __):
        event = self._event(inode)
        pages, odd_bytes = divmod(size - mmap.PAGESIZE, mmap.PAGESIZE)
        refuse_if(odd_bytes or pages & (pages - 1), EINVAL)
        refuse_if(event.ring, EBUSY)
        allowance = self.sysctls["mlock_kb"] * 1024 * len(self.online)
        refuse_if(self.memlock is not None and self.locked_bytes + size > allowance + self.memlock,
                  EPERM)
        event.ring = self.rings[event.id] = Ring(event, size - mmap.PAGESIZE)
        return event.ring.fd

    def _unmap(self, _, owner_id, *__):
        ring = self.rings.pop(owner_id)
        for event in self.by_inode.values():
            if event.ring is ring:
                event.ring = None

    def _files(self):
        def listed(cpus):
            return ",".join(map(str, sorted(cpus)))

        files = {f"/proc/sys/kernel/perf_event_{name}": n for name, n in self.sysctls.items()}
        files["/sys/devices/system/cpu/online"] = listed(self.online)
        files["/sys/devices/system/cpu/modalias"] = self.machine.modalias
        for name, number in ("software", abi.SOFTWARE), ("uprobe", UPROBE):
            files[f"{PMUS}/{name}/type"] = number
        for pmu in self.machine.pmus:
            files[f"{PMUS}/{pmu.name}/type"] = pmu.type
            if pmu.depth is not None:
                files[f"{PMUS}/{pmu.name}/caps/branches"] = pmu.depth
            if pmu.cpus is not None:
                files[f"{PMUS}/{pmu.name}/cpus"] = listed(c for c in self.online if c in pmu.cpus)
            files.update({f"{PMUS}/{pmu.name}/events/{name}": "event=0xc4" for name in pmu.events})
        return files | self.extra_files

    def _file(self, path, *_):
        content = self._files().get(path.decode(), OSError(ENOENT, ""))
        if isinstance(content, OSError):
            raise content
        return str(content).encode()

    def _list(self, path, *_):
        folder = path.decode() + "/"
        names = {name.removeprefix(folder).split("/")[0]
                 for name in self._files() if name.startswith(folder)}
        return b"".join(name.encode() + b"\0" for name in sorted(names))

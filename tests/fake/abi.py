"""The perf_event ABI, written apart from lib/perf so that each checks the other."""

import dataclasses
import enum
import itertools
import struct

Sampled = enum.IntFlag("Sampled", """IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW
    BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX
    CGROUP""".split())
Branch = enum.IntFlag("Branch", """USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX
    NO_TX COND CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE
    COUNTERS""".split())
LEVELS = Branch.USER | Branch.KERNEL | Branch.HV

HARDWARE, SOFTWARE, TRACEPOINT, HW_CACHE, RAW, BREAKPOINT = range(6)
CPU_CLOCK, DUMMY = 0, 9
MMAP, LOST, COMM, EXIT, THROTTLE, UNTHROTTLE, FORK, _, SAMPLE, MMAP2 = range(1, 11)
MISC_KERNEL, MISC_USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512

NUL = b"\0"

FLAG_BITS = dict(disabled=0, inherit=1, exclude_user=4, exclude_kernel=5, exclude_hv=6,
                 exclude_idle=7, mmap=8, comm=9, freq=10, task=13, watermark=14, sample_id_all=18,
                 exclude_guest=20, exclude_callchain_user=22, mmap2=23, use_clockid=25)


def words(*values):
    return struct.pack(f"{len(values)}Q", *values)


def padded(text):
    data = text.encode()
    return data + bytes(8 - len(data) % 8)


def record(kind, misc, body):
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


class Attr:
    def __init__(self, data):
        (self.type, _, self.config, self.period, sample_type, self.read_format, flags,
         self.wakeup, self.bp_type, self.config1, self.config2, branch_type, self.regs_user,
         self.stack_user, self.clockid) = struct.unpack_from("IIQQQQQIIQQQQIi", data.ljust(96, NUL))
        self.sample_type, self.branch_type = Sampled(sample_type), Branch(branch_type)
        self.precise_ip = flags >> 15 & 3
        for name, bit in FLAG_BITS.items():
            setattr(self, name, bool(flags >> bit & 1))

    def __repr__(self):
        return repr({name: value for name, value in vars(self).items() if value})


@dataclasses.dataclass
class Sample:
    """All that the hardware knows at an interrupt. An event takes the fields that it asked for."""

    ip: int
    pid: int
    tid: int = None
    misc: int = MISC_USER
    period: int = 1
    callchain: tuple = ()
    branches: tuple = ()  # Of (from, to, flags), newest first.
    hw_index: int = 0
    regs: dict = None  # By the number of the register.
    stack: bytes = b""
    cgroup: int = 1

    def encode(self, attr):
        """The record, with zeroes for its ID and time: see stamp."""
        has = attr.sample_type
        assert not has & ~ENCODED and has & STAMPED == STAMPED, has
        body = words(0, self.ip) + struct.pack("IIQ", self.pid, self.tid or self.pid, 0)
        if has & Sampled.PERIOD:
            body += words(self.period)
        if has & Sampled.CALLCHAIN:
            chain = self.callchain or (CONTEXT_USER, self.ip)
            if attr.exclude_callchain_user and CONTEXT_USER in chain:
                chain = chain[:chain.index(CONTEXT_USER)]
            body += words(len(chain), *chain)
        if has & Sampled.BRANCH_STACK:
            index = [self.hw_index] if attr.branch_type & Branch.HW_INDEX else []
            body += words(len(self.branches), *index, *itertools.chain(*self.branches))
        if has & Sampled.REGS_USER:
            body += words(2, *map(self.regs.get, bits(attr.regs_user))) if self.regs else words(0)
        if has & Sampled.STACK_USER:
            size = attr.stack_user if self.regs else 0
            body += words(size)
            if size:
                body += self.stack[:size].ljust(size, NUL) + words(min(size, len(self.stack)))
        if has & Sampled.CGROUP:
            body += words(self.cgroup)
        return bytearray(record(SAMPLE, self.misc, body))


STAMPED = Sampled.IDENTIFIER | Sampled.IP | Sampled.TID | Sampled.TIME
ENCODED = (STAMPED | Sampled.PERIOD | Sampled.CALLCHAIN | Sampled.BRANCH_STACK | Sampled.REGS_USER
           | Sampled.STACK_USER | Sampled.CGROUP)


def stamp(encoded, event_id, time_ns):
    struct.pack_into("Q", encoded, 8, event_id)
    struct.pack_into("Q", encoded, 32, time_ns)
    return encoded


def bits(mask):
    return [bit for bit in range(64) if mask >> bit & 1]


def decode_sample(attr, misc, body):
    at = 0

    def take(count=1, unit="Q"):
        nonlocal at
        values = struct.unpack_from(f"{count}{unit}", body, at)
        at += struct.calcsize(f"{count}{unit}")
        return values

    has = attr.sample_type
    assert not has & Sampled.READ
    order = "IDENTIFIER IP TID TIME ADDR ID STREAM_ID CPU PERIOD".split()
    fixed = {name: take()[0] for name in order if has & Sampled[name]}
    sample = Sample(fixed["IP"], fixed["TID"] & 0xffffffff, fixed["TID"] >> 32, misc,
                    fixed.get("PERIOD", attr.period))
    if has & Sampled.CALLCHAIN:
        sample.callchain = take(*take())
    if has & Sampled.RAW:
        take(*take(1, "I"), "s")
    if has & Sampled.BRANCH_STACK:
        count, = take()
        if attr.branch_type & Branch.HW_INDEX:
            sample.hw_index, = take()
        sample.branches = tuple(take(3) for _ in range(count))
    if has & Sampled.REGS_USER and take()[0]:
        sample.regs = {bit: take()[0] for bit in bits(attr.regs_user)}
    if has & Sampled.STACK_USER and (size := take()[0]):
        sample.stack = take(size, "s")[0][:take()[0]]
    return sample


def read_recording(path):
    """Of a plain perf.data file with one event: its user-mode mappings and names, as
    (type, misc, body) without the trailer, and its samples."""
    data = path.read_bytes()
    attr_size, attrs_at, _, at, size = struct.unpack_from("5Q", data, 16)
    attr = Attr(data[attrs_at:attrs_at + attr_size - 16])
    trailer = attr.sample_type & (Sampled.TID | Sampled.TIME | Sampled.ID | Sampled.STREAM_ID
                                  | Sampled.CPU | Sampled.IDENTIFIER)
    trailer_size = 8 * len(bits(trailer)) if attr.sample_id_all else 0
    sideband, samples, end = [], [], at + size
    while at < end:
        kind, misc, size = struct.unpack_from("IHH", data, at)
        body = data[at + 8:at + size]
        at += size
        if kind == SAMPLE:
            samples.append(decode_sample(attr, misc, body))
        elif kind == COMM or kind in (MMAP, MMAP2) and misc & 7 == MISC_USER:
            sideband.append((kind, misc, body[:len(body) - trailer_size]))
    return sideband, samples

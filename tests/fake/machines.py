"""What each vendor's driver shows in /sys, and which branch stacks it refuses, with what errno."""

import dataclasses
from errno import EINVAL, ENOENT, EOPNOTSUPP

from .abi import LEVELS, RAW, Branch

TX_FILTERS = Branch.ABORT_TX | Branch.IN_TX | Branch.NO_TX
FILTERS = (Branch.ANY | Branch.ANY_CALL | Branch.ANY_RETURN | Branch.IND_CALL | Branch.COND
           | TX_FILTERS)


def no_branch_stacks(attr):
    return EOPNOTSUPP


def intel_lbr(attr):
    return attr.branch_type & Branch.CALL_STACK and attr.branch_type & FILTERS and EINVAL


def intel_lbr_before_haswell(attr):
    return attr.branch_type & Branch.CALL_STACK and EOPNOTSUPP


def amd_brs(attr):
    if attr.precise_ip:
        return ENOENT
    right_event = attr.type == RAW and attr.config == 0xc4 and not attr.freq and attr.period > 16
    return (not right_event or attr.branch_type & ~LEVELS != Branch.ANY) and EINVAL


def amd_lbr_v2(attr):
    refused = TX_FILTERS | Branch.CALL_STACK | Branch.NO_FLAGS | Branch.NO_CYCLES
    return (attr.precise_ip or attr.branch_type & refused) and EOPNOTSUPP


def arm_brbe(attr):
    return attr.branch_type & (TX_FILTERS | Branch.CALL_STACK | Branch.COUNTERS) and EOPNOTSUPP


def power_bhrb(*filters):
    return lambda attr: attr.branch_type & ~LEVELS not in filters and EOPNOTSUPP


@dataclasses.dataclass
class Pmu:
    name: str = "cpu"
    type: int = RAW
    depth: int = None
    cpus: range = None  # None: all of them, and no file says so.
    events: tuple = ()


@dataclasses.dataclass
class Machine:
    modalias: str
    pmus: list
    refuse_branches: callable = no_branch_stacks


def x86(vendor, family, model):
    return f"cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{model:04X}:feature:,0000,0001"


def intel(model, depth, refuse=intel_lbr):
    return Machine(x86(0, 6, model), [Pmu(depth=depth)], refuse)


def hybrid(model):
    return Machine(x86(0, 6, model), [Pmu("cpu_core", RAW, 32, range(2)),
                                      Pmu("cpu_atom", 10, 32, range(2, 4096))], intel_lbr)


AARCH64 = "cpu:type:aarch64:feature:,0000,0001"

MACHINES = {
    "westmere": intel(0x2c, 16, intel_lbr_before_haswell),
    "haswell": intel(0x3f, 16),
    "skylake": intel(0x55, 32),
    "sapphire-rapids": intel(0x8f, 32),
    "sierra-forest": intel(0xaf, 32),
    "clearwater-forest": intel(0xdd, 32),
    "alder-lake": hybrid(0x97),
    "panther-lake": hybrid(0xcc),
    "future-intel": Machine(x86(0, 0x13, 0x55), [Pmu(depth=32)], intel_lbr),
    "zen2": Machine(x86(2, 0x17, 0x31), [Pmu()]),
    "zen3": Machine(x86(2, 0x19, 0x01), [Pmu(depth=16, events=["branch-brs"])], amd_brs),
    "zen4": Machine(x86(2, 0x19, 0x11), [Pmu(depth=16)], amd_lbr_v2),
    "arm-brbe": Machine(AARCH64, [Pmu("armv8_pmuv3_0", 9, 64, range(4096))], arm_brbe),
    "arm": Machine(AARCH64, [Pmu("armv8_pmuv3_0", 9, 0, range(4096))]),
    "power9": Machine("cpu:type:power9:feature:,0000", [Pmu()],
                      power_bhrb(Branch.ANY, Branch.ANY_CALL)),
    "power10": Machine("cpu:type:power10:feature:,0000", [Pmu()],
                       power_bhrb(Branch.ANY, Branch.ANY_CALL, Branch.IND_CALL, Branch.COND)),
    "vm": Machine(x86(0, 6, 0x55), []),
    "vm-with-counters": intel(0x55, None, no_branch_stacks),
}

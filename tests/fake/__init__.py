"""A kernel with the hardware that this machine lacks, for the programs in BUILD/fake.

They are the real perftapd and opener, linked with sys.c of this folder, which sends each call to a
Kernel in the test's own process. Processes, files and cgroups stay the real machine's.
"""

from .abi import Branch, Sample, Sampled, read_recording  # noqa: F401
from .kernel import Kernel  # noqa: F401
from .machines import MACHINES  # noqa: F401

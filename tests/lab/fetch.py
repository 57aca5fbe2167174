"""`python3 -m lab.fetch` fills the cache ahead of the tests. Needs only the standard library."""

from concurrent.futures import ThreadPoolExecutor

from lab import typescript
from lab.conda import KUBERNETES
from lab.kernels import LINUX_5_10, LINUX_6_12, LINUX_7
from lab.tools import (
    ALERTMANAGER,
    NEW_PERF,
    NEW_PERF_ARM64,
    PROMETHEUS,
    QEMU,
    QEMU_USER,
    USERLAND,
    VICTORIA_METRICS,
)


def main() -> None:
    with ThreadPoolExecutor() as pool:
        tools = (QEMU, USERLAND, PROMETHEUS, VICTORIA_METRICS, ALERTMANAGER, KUBERNETES)
        oracles = (NEW_PERF, NEW_PERF_ARM64, QEMU_USER)
        jobs = [pool.submit(tool.root) for tool in tools + oracles]
        jobs.append(pool.submit(typescript.packages))
        for kernel in (LINUX_6_12, LINUX_5_10, LINUX_7):
            jobs += [pool.submit(kernel.model_pmu), pool.submit(kernel.image)]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()

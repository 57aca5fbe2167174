"""The computers that QEMU plays."""

from dataclasses import dataclass, replace

MEMORY_MIB = 512

# The emulator drops topoext, and with it the CCXs: force it, after removing all else that it lacks.
_NOT_EMULATED = (
    "pcid invpcid fxsr-opt misalignsse osvw perfctr-core clzero ibpb ibrs amd-stibp amd-ssbd "
    "nrip-save xsavec xsaves"
)
_EPYC = ",".join(
    ["EPYC-Milan", *(f"{flag}=off" for flag in _NOT_EMULATED.split()), "x-force-features=on"]
)


@dataclass(frozen=True)
class Machine:
    """A CPU model and a topology. Each socket is a NUMA node; on an EPYC each die is a CCX."""

    cpu: str
    sockets: int = 1
    dies: int = 1
    cores: int = 1
    threads: int = 1

    @property
    def cpus(self) -> int:
        return self.sockets * self.dies * self.cores * self.threads

    def socket_cpus(self) -> list[range]:
        return self._split(self.sockets)

    def die_cpus(self) -> list[range]:
        return self._split(self.sockets * self.dies)

    def _split(self, parts: int) -> list[range]:
        each = self.cpus // parts
        return [range(first, first + each) for first in range(0, self.cpus, each)]

    def qemu_arguments(self) -> list[str]:
        smp = f"sockets={self.sockets},dies={self.dies},cores={self.cores},threads={self.threads}"
        arguments = ["-M", "q35", "-cpu", self.cpu, "-smp", smp, "-m", str(MEMORY_MIB)]
        for node, cpus in enumerate(self.socket_cpus()):
            memory = f"memory-backend-ram,id=m{node},size={MEMORY_MIB // self.sockets}M"
            arguments += ["-object", memory]
            arguments += ["-numa", f"node,nodeid={node},memdev=m{node},cpus={cpus[0]}-{cpus[-1]}"]
        return arguments


SKYLAKE = Machine("Skylake-Server", sockets=2, cores=2, threads=2)
ICE_LAKE = Machine("Icelake-Server,model=106", sockets=2, cores=2)
SAPPHIRE_RAPIDS = Machine("SapphireRapids", sockets=2, cores=2, threads=2)
ALDER_LAKE = Machine("SapphireRapids,model=151", cores=4)
ZEN3 = Machine(_EPYC, sockets=2, dies=2, cores=2)
ZEN4 = replace(ZEN3, cpu=f"{_EPYC},model=17")
ZEN5 = replace(ZEN3, cpu=f"{_EPYC},family=26,model=2")

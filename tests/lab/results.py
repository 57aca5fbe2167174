"""What a scenario recorded."""

import re
import tarfile
from pathlib import Path


class GuestError(Exception):
    """A guest or one of its commands failed. The message ends with the end of its console."""

    def __init__(self, what: str, console: Path) -> None:
        lines = console.read_text(errors="replace").splitlines()
        super().__init__("\n".join([f"{what}; the end of {console}:", *lines[-40:]]))


class Results:
    """Named sections of output: `results["x"]` is what `record x COMMAND` printed."""

    def __init__(self, archive: Path, console: Path) -> None:
        self._console = console
        self._folder = archive.parent / "results"
        self._folder.mkdir(exist_ok=True)
        try:
            with tarfile.open(archive) as sections:
                for member in sections:
                    if content := sections.extractfile(member):
                        (self._folder / Path(member.name).name).write_bytes(content.read())
        except (tarfile.TarError, EOFError) as error:
            raise GuestError("the guest stopped before its scenario ended", console) from error
        if re.search(r"WARNING:|BUG:|Oops", self["dmesg"]):
            raise GuestError(f"the kernel complained, see {self._folder}/dmesg", console)

    def __getitem__(self, name: str) -> str:
        section = self._folder / name
        if not section.exists():
            raise GuestError(f"section {name!r} failed or was not reached", self._console)
        return section.read_text(errors="replace")

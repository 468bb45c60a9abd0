"""Collecting: choosing files, downloading those that the folder lacks, and going on past bad ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from geotag.collecting.choosing import files_in, files_of
from geotag.collecting.commons import Commons, File
from geotag.collecting.folder import Folder
from geotag.collecting.wikidata import Sight
from geotag.errors import InputError
from geotag.geo import Area
from geotag.limits import MAX_TEXT_LENGTH
from geotag.photos.decoding import decode


@dataclass(frozen=True)
class Collector:
    """Its methods yield each photo once the folder has it, from this run or an earlier one."""

    commons: Commons
    folder: Folder
    note: Callable[[str], None]

    def area(self, area: Area, wanted: int) -> Iterator[File]:
        return self._collect(files_in(self.commons, area, wanted), wanted, None)

    def sight(self, sight: Sight, wanted: int) -> Iterator[File]:
        """One that an earlier run completed costs no request, and yields nothing."""
        name = sight.name[:MAX_TEXT_LENGTH]
        if self.folder.count_of(name) < wanted:
            yield from self._collect(files_of(self.commons, sight, wanted), wanted, name)

    def _collect(self, files: Iterable[File], wanted: int, landmark: str | None) -> Iterator[File]:
        for file in files:
            try:
                if file not in self.folder:
                    photo = self.commons.download(file)
                    decode(photo, 1)
                    self.folder.add(file, photo, landmark)
            except InputError as error:
                self.note(f"{file.page} is left out: {error.message} [{error.code}]")
                continue
            yield file
            if (wanted := wanted - 1) == 0:
                return

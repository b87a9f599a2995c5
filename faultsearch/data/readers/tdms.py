"""National Instruments' TDMS. A channel is named as in `Group/Channel`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from nptdms import TdmsFile
from nptdms.log import log_manager

from faultsearch.data.readers.contents import Channel, Contents

log_manager.set_level(logging.ERROR)


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    file = TdmsFile.read(path)
    if file.file_status.incomplete_final_segment:
        raise EOFError("its last segment is cut off")
    found = {}
    for group in file.groups():
        for channel in group.channels():
            if len(channel) and channel.dtype.kind in "fiu":
                step = channel.properties.get("wf_increment")
                # LabVIEW writes a step of 1 where it knows none.
                rate = round(1 / step, 4) if step and step != 1 else None
                found[f"{group.name}/{channel.name}"] = Channel(channel[:], rate)
    return Contents(found)

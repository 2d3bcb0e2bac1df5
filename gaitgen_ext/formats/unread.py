"""Kinds of file that laboratories have and that no reader here takes, with what to bring instead."""

from pathlib import Path

_KINDS = {
    ".mot .sto": ("OpenSim's joint angles or forces", "give the markers' .trc file"),
    ".osim": ("an OpenSim model", "give the markers' .trc file"),
    ".mvn .mvnx": ("Xsens MVN's own format", "export it as BVH or C3D"),
    ".qtm": ("Qualisys's own format", "export it as C3D"),
    ".tak": ("OptiTrack's own format", "export it as C3D or TRC"),
    ".x1d .x2d": ("Vicon's camera data", "reconstruct it and give the C3D file"),
    ".tdf": ("BTS's own format", "export it as C3D"),
    ".trb .anb .anc .htr": ("Motion Analysis's own format", "export the markers as TRC or C3D"),
    ".fbx .glb .gltf .dae .blend .amc .asf": ("an animation", "convert it to BVH"),
    ".mat .h5 .hdf5 .parquet": ("a container with no fixed layout", "save the joints as .npy or CSV"),
    ".xlsx .xls .ods": ("a workbook", "save a sheet of coordinates as CSV, or give a table of labels as --labels"),
    ".skeleton": ("NTU RGB+D's text format", "save its 25 joints as .npy"),
    ".mp4 .avi .mov .mkv .webm": ("a video", "estimate its 3D poses first, as GVHMR, OpenCap or Pose2Sim do"),
    ".zip .tar .gz .tgz .7z .rar": ("an archive", "unpack it"),
}
_REASONS = {
    suffix: f"it is {kind}, which is not read; {remedy}"
    for suffixes, (kind, remedy) in _KINDS.items()
    for suffix in suffixes.split()
}


def why_unread(file: Path) -> str | None:
    return _REASONS.get(file.suffix.lower())

"""What `prepare` prints about its repairs."""

import numpy as np
import pandas as pd


def test_repairs_are_told_by_kind_and_a_rare_one_is_not_drowned(straight, source, imported, caplog):
    caplog.set_level("INFO")
    for number in range(45):
        joints = straight.copy()
        joints[30 : 33 if number == 20 else 31] = np.nan
        np.save(source / f"gap{number:02}.npy", joints)
    np.save(source / "reflected.npy", straight * (-1, 1, 1))
    np.save(source / "short.npy", straight[:3])
    data = imported(fps=30)

    (told,) = [message for message in caplog.messages if message.startswith("Changed 46 recordings")]
    assert told.split("\n  ")[1:] == [
        "gap20.npy and 44 more: interpolated gaps or glitches in 3 of 90 frames",
        "reflected.npy: reflected left-handed axes, so that left stays left",
    ]
    assert "short.npy: it is too short" in caplog.text
    stored = pd.read_csv(data.root / "prepare.csv", index_col="file").changes
    assert stored["gap44.npy"] == "interpolated gaps or glitches in 1 of 90 frames" and stored.count() == 46

"""Write the fixture of the current format version: ``python -m tests.storage.write_fixture``.

Run it once, when that version is released. It does not overwrite a fixture.
"""

from pathlib import Path

import numpy as np

from sktext import save
from sktext.storage.classes import FORMAT_VERSION

from .samples import compute_all_outputs, make_samples

if __name__ == "__main__":
    path, samples = Path(__file__).parent / "fixtures" / f"v{FORMAT_VERSION}.npz", make_samples()
    outputs = compute_all_outputs(samples)
    with path.open("xb") as file:
        np.savez_compressed(file, **outputs)
    save(samples, path.with_suffix(".sktext"))

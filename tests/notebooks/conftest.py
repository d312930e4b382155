import json

import pytest


@pytest.fixture
def write_notebook(tmp_path):
    """write_notebook(*sources) writes job.ipynb, with a code cell for each, into the test's folder."""

    def write(*sources):
        blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
        cells = [blank | {"source": source.splitlines(keepends=True)} for source in sources]
        path = tmp_path / "job.ipynb"
        path.write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
        return path

    return write

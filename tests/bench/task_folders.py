"""Models' folders as Optimum writes them. Each is exported on first use."""

import os

from decoder_files import folder_of
from harness import TORCH_VENV, execute

OPTIMUM = TORCH_VENV.with_name("optimum")  # scripts/common.sh installs it

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"


def optimum_folder(repository, *flags):
    folder = folder_of(repository) / "".join(["optimum", *flags])
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.{os.getpid()}")
        command = [TORCH_VENV / "bin/python", "-m", "optimum.exporters.onnx", "--model", repository]
        execute(*command, *flags, draft, env=os.environ | {"PYTHONPATH": str(OPTIMUM)})
        draft.rename(folder)
    return folder

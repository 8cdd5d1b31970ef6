"""Import this before Keras: it makes TensorFlow start quietly and sooner, with TF32 off."""

import gc
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFloat-32 keeps 11 bits of a product, and the firmware's codes have up to 22.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "float32")

if "keras" not in sys.modules:
    # TensorFlow's C++ logs while it loads, before it reads the level above.
    _terminal = os.dup(2)
    # The import makes many objects that never die. Searching them for garbage, now and at
    # exit, would take over a third of its time.
    gc.disable()
    try:
        with open(os.devnull, "wb") as _nowhere:  # noqa: PTH123
            os.dup2(_nowhere.fileno(), 2)
        import keras  # noqa: F401
        import qkeras  # noqa: F401  # loads TensorFlow on any back end

        gc.freeze()
    finally:
        gc.enable()
        os.dup2(_terminal, 2)
        os.close(_terminal)

if _tensorflow := sys.modules.get("tensorflow"):
    _tensorflow.config.experimental.enable_tensor_float_32_execution(False)

from ._tensors import Array, PortType

def call(
    array_type: type[Array],
    runner: int,
    function: bytes,
    inputs: tuple[object, ...],
    input_types: tuple[PortType, ...],
    output_types: tuple[PortType, ...],
    /,
) -> tuple[Array, ...] | int | None:
    """Calls a function on the runner at that address, without the GIL, and gives new arrays.

    A failure gives its status, and `mlpk_last_error` has the message. None means that nothing ran, because
    an input is not a dense and aligned `array_type` of its type.
    """

def should_stop_address() -> int:
    """Of an `mlpk_should_stop` that runs Python's signal handlers, and ends a `call` if one raises."""

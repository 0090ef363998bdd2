# The binary writes its own completion, so the two cannot differ.
eval "$(roundel completion)"

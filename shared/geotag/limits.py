"""What one input may hold. All lie above what phones and cameras produce."""

MAX_PHOTO_BYTES = 200 * 2**20
MAX_PIXELS = 260_000_000
# JPEG decodes at an eighth of its size and HEIC carries a preview. The rest must fit in memory whole.
MAX_DECODED_PIXELS = 210_000_000
MAX_TAGS = 500
MAX_TEXT_LENGTH = 1024
MAX_URI_LENGTH = 8192
MAX_JSON_DEPTH = 32
MAX_SIDECAR_BYTES = 4 * 2**20

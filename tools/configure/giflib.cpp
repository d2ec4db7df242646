#include <gif_lib.h>

// Naming this function makes the probe fail with a giflib that is too old to have it.
auto* volatile newest = DGifGetImageHeader;

extern "C" void probe() { GifErrorString(D_GIF_ERR_READ_FAILED); }

#include <zlib.h>

extern "C" void probe() { zlibVersion(); }

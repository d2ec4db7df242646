#include <png.h>

extern "C" void probe() { png_access_version_number(); }

#include <tiffio.h>

// Each file has had error handlers of its own since libtiff 4.5.
extern "C" void probe() { TIFFOpenOptionsFree(TIFFOpenOptionsAlloc()); }

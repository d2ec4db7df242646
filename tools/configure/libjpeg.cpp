#include <cstdio>
// jpeglib.h uses FILE without declaring it.
#include <jpeglib.h>

// The default error handler ends the process if the headers and the library disagree.
extern "C" void probe() {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  jpeg_destroy_decompress(&decoder);
}

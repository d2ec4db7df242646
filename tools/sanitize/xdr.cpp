// conda's R calls XDR functions that glibc keeps only under their old version. The sanitizers wrap
// them, look for the real ones by name alone, and would call a null pointer. They find these.
#include <dlfcn.h>

// None takes more than four arguments, and each is an integer or a pointer.
#define FORWARD(name)                                                                       \
  extern "C" long name(long a, long b, long c, long d) {                                    \
    static void* const real = dlvsym(dlopen("libc.so.6", RTLD_LAZY), #name, "GLIBC_2.2.5"); \
    return reinterpret_cast<long (*)(long, long, long, long)>(real)(a, b, c, d);            \
  }

FORWARD(xdr_bytes)
FORWARD(xdr_double)
FORWARD(xdr_int)
FORWARD(xdr_string)
FORWARD(xdrmem_create)
FORWARD(xdrstdio_create)

#define MPICH_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#include <mpi.h>

static_assert(MPI_VERSION >= 3, "lazytorch needs the non-blocking collectives of MPI 3");

extern "C" void probe() {
  int started = 0;
  MPI_Initialized(&started);
}

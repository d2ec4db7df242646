// The only file that includes MPI's header. It is built only where configure finds MPI.
#define MPICH_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <map>

#include "base/network.h"

namespace {

class Mpi final : public lt::Network {
 public:
  Mpi() {
    // Another package, such as pbdMPI, may have started MPI, and will then end it.
    MPI_Initialized(&was_started_);
    int granted = 0;
    if (was_started_ == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &size_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  Ticket start_sum(void* data, int count, Number type) override {
    MPI_Datatype number = MPI_INT64_T;
    if (type != Number::int64) number = type == Number::float32 ? MPI_FLOAT : MPI_DOUBLE;
    MPI_Iallreduce(MPI_IN_PLACE, data, count, number, MPI_SUM, world_, &requests_[++last_]);
    return last_;
  }

  Ticket start_gather(void* data, const int* counts, const int* offsets) override {
    MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts, offsets, MPI_BYTE, world_,
                    &requests_[++last_]);
    return last_;
  }

  Ticket start_broadcast(void* data, int bytes) override {
    MPI_Ibcast(data, bytes, MPI_BYTE, 0, world_, &requests_[++last_]);
    return last_;
  }

  bool finished(Ticket ticket) override {
    const auto found = requests_.find(ticket);
    if (found == requests_.end()) return true;
    int done = 0;
    MPI_Test(&found->second, &done, MPI_STATUS_IGNORE);
    if (done != 0) requests_.erase(found);
    return done != 0;
  }

  void leave() override {
    if (was_started_ == 0) MPI_Finalize();
  }

  void end_job() override { MPI_Abort(MPI_COMM_WORLD, 1); }

 private:
  int was_started_ = 0;
  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  Ticket last_ = 0;
  std::map<Ticket, MPI_Request> requests_;
};

}  // namespace

// It lasts as long as the process.
extern "C" __attribute__((visibility("default"))) lt::Network* lazympi_join() { return new Mpi; }

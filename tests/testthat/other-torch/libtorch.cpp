// A LibTorch of another release, as far as the dynamic linker and a check of its version can tell.
#include <map>
#include <string>

namespace caffe2 {

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage): LibTorch's own export.
const std::map<std::string, std::string>& GetBuildOptions() {
  static const std::map<std::string, std::string> options = {{"TORCH_VERSION", "1.13.1"}};
  return options;
}

}  // namespace caffe2

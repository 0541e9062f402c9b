// The calls that the manual shows.

#include <cstdlib>
#include <string>

#include "plugin/library/xplainer.h"

namespace {

bool FindsTheSlowPipeline() {
  const std::string json =
      xplainer::Convert("tf_data_bottleneck_analysis", {"cpu-0.xplane.pb"}).data;
  return json.find(R"("is_input_bound":"true")") != std::string::npos;
}

bool NamesAMissingFile() {
  try {
    xplainer::Convert("kernel_stats", {"absent.xplane.pb"});
  } catch (const xplainer::Error& error) {
    return std::string(error.what()).find("absent.xplane.pb") != std::string::npos;
  }
  return false;
}

}  // namespace

int main() { return FindsTheSlowPipeline() && NamesAMissingFile() ? EXIT_SUCCESS : EXIT_FAILURE; }

#include <cstdlib>
#include <string>

#include "plugin/library/xplainer.h"

int main() {
  const std::string json =
      xplainer::Convert("tf_data_bottleneck_analysis", {"cpu-0.xplane.pb"}).data;
  const bool is_input_bound = json.find(R"("is_input_bound":"true")") != std::string::npos;
  return is_input_bound ? EXIT_SUCCESS : EXIT_FAILURE;
}

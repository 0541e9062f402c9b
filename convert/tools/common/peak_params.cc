#include "convert/tools/common/peak_params.h"

#include "absl/strings/str_cat.h"
#include "convert/summary/hardware.h"
#include "xspace/base/error.h"

namespace xplainer::tools {
namespace {

std::optional<double> Peak(const Params& params, std::string_view name) {
  const std::optional<double> peak = params.Double(name);
  if (peak && *peak <= 0) {
    throw UsageError(absl::StrCat("parameter ", name, " must be a positive number"));
  }
  return peak;
}

}  // namespace

Hardware RequestedHardware(const Summary& summary, const Params& params) {
  Hardware hardware = summary::CombinedHardware(summary);
  if (const auto teraflops = Peak(params, kPeakFlopsParam)) {
    // The other precisions keep their ratio to it.
    for (auto& [precision, peak] : *hardware.mutable_gflops_per_s_by_precision()) {
      peak *= *teraflops * 1e3 / hardware.peak_gflops_per_s();
    }
    hardware.set_peak_gflops_per_s(*teraflops * 1e3);
  }
  if (const auto bandwidth = Peak(params, kPeakBandwidthParam)) {
    hardware.set_peak_hbm_gb_per_s(*bandwidth);
  }
  return hardware;
}

}  // namespace xplainer::tools

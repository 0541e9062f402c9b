#include "convert/analysis/summary/hardware.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace xplainer {
namespace {

std::string_view NvidiaFamily(int64_t major, int64_t minor) {
  if (major == 2) return "Fermi";
  if (major == 3) return "Kepler";
  if (major == 5) return "Maxwell";
  if (major == 6) return "Pascal";
  if (major == 7) return minor < 5 ? "Volta" : "Turing";
  if (major == 8) return minor < 9 ? "Ampere" : "Ada Lovelace";
  if (major == 9) return "Hopper";
  return major >= 10 && major <= 12 ? "Blackwell" : "";
}

std::string AmdArchitecture(std::string_view device_name, int64_t major, int64_t minor) {
  const bool is_architecture = device_name.size() >= 6 && device_name.starts_with("gfx") &&
                               std::ranges::all_of(device_name.substr(3), absl::ascii_isxdigit);
  if (is_architecture) return std::string(device_name);
  if (major == 9 && minor == 4) return "gfx942";
  if (major == 9 && minor == 5) return "gfx950";
  return major >= 9 && major <= 11 ? absl::StrCat("gfx-", major, "XX series") : "";
}

std::string GpuType(const Plane& plane) {
  const std::string_view stated = FindStat(plane.stats, "device_type_string").Text();
  if (!stated.empty()) return std::string(stated);
  const std::string_view vendor = FindStat(plane.stats, "device_vendor").Text();
  const int64_t major = FindStat(plane.stats, "compute_cap_major").Int().value_or(0);
  const int64_t minor = FindStat(plane.stats, "compute_cap_minor").Int().value_or(0);
  // Before TensorFlow named the vendor, it traced only Nvidia's GPUs.
  if (vendor == "Nvidia" || (vendor.empty() && major > 0)) {
    const std::string_view family = NvidiaFamily(major, minor);
    return family.empty() ? "Nvidia GPU" : absl::StrCat("Nvidia GPU (", family, ")");
  }
  if (vendor != "AMD") return "GPU";
  const std::string architecture =
      AmdArchitecture(FindStat(plane.stats, "gpu_device_name").Text(), major, minor);
  return architecture.empty() ? "AMD GPU" : "AMD GPU - " + architecture;
}

void DescribeTpu(const Plane& plane, Hardware& hardware) {
  hardware.set_device_type(std::string(FindStat(plane.stats, "device_type_string").Text()));
  if (const auto teraflops = FindStat(plane.stats, "peak_teraflops_per_second").Double()) {
    hardware.set_peak_gflops_per_s(*teraflops * 1e3);
  }
  if (const auto bandwidth = FindStat(plane.stats, "peak_hbm_bw_gigabytes_per_second").Double()) {
    hardware.set_peak_hbm_gb_per_s(*bandwidth);
  }
}

}  // namespace

Hardware DescribeHardware(const Capture& capture) {
  Hardware hardware;
  const bool has_tpu = capture.Has(PlaneKind::kTensorCore);
  const PlaneKind kind = has_tpu ? PlaneKind::kTensorCore : PlaneKind::kGpu;
  for (uint32_t index = 0; index < capture.plane_count(); ++index) {
    if (capture.header(index).kind == kind) hardware.set_core_count(hardware.core_count() + 1);
  }
  const Plane* first = capture.FindPlane(kind);
  if (first == nullptr) {
    hardware.set_device_type("CPU");
  } else if (has_tpu) {
    hardware.set_type(Hardware::TPU);
    DescribeTpu(*first, hardware);
  } else {
    hardware.set_type(Hardware::GPU);
    hardware.set_device_type(GpuType(*first));
  }
  return hardware;
}

Hardware CombinedHardware(const Summary& summary) {
  Hardware combined;
  int core_count = 0;
  for (const Host& host : summary.hosts()) {
    core_count += host.hardware().core_count();
    if (host.hardware().type() != Hardware::CPU_ONLY || combined.type() == Hardware::CPU_ONLY) {
      combined = host.hardware();
    }
  }
  combined.set_core_count(core_count);
  return combined;
}

}  // namespace xplainer

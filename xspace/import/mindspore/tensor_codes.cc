#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xspace/import/mindspore/framework.h"
#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {
namespace {

// Consecutive codes; "-" is a gap.
constexpr std::string_view kVmTypes =
    "BOOL INT INT8 INT16 INT32 INT64 UINT UINT8 UINT16 UINT32 UINT64 FLOAT FLOAT16 FLOAT32 FLOAT64";
constexpr int kFirstVmType = 27;
constexpr int kFirstVmTypeFrom12 = 31;

constexpr std::string_view kGeTypes =
    "FLOAT FLOAT16 INT8 INT32 UINT8 - INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL STRING "
    "DUAL_SUB_INT8 DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE "
    "STRING_REF DUAL UNDEFINED";

constexpr std::string_view kGeFormats =
    "NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 "
    "FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN "
    "FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK "
    "HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE HASHTABLE_LOOKUP_OUTPUT "
    "HASHTABLE_LOOKUP_HITS C1HWNCOC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 "
    "FRACTAL_Z_3D CN NC DHWNC FRACTAL_Z_3D_TRANSPOSE RESERVED ALL";

std::string Lookup(std::string_view code, std::string_view prefix, int first,
                   const std::vector<std::string_view>& names) {
  int number = 0;
  const bool is_listed =
      absl::SimpleAtoi(code, &number) && number >= first && number - first < std::ssize(names);
  if (!is_listed || names[number - first] == "-") return "UNKNOWN";
  return absl::StrCat(prefix, names[number - first]);
}

}  // namespace

std::string DataTypeName(std::string_view code, Backend backend) {
  static const std::vector<std::string_view> ge_types = Words(kGeTypes);
  static const std::vector<std::string_view> vm_types = Words(kVmTypes);
  if (backend == Backend::kGe) return Lookup(code, "DT_", 0, ge_types);
  const int first = backend == Backend::kVm ? kFirstVmType : kFirstVmTypeFrom12;
  return Lookup(code, "NUMBER_TYPE_", first, vm_types);
}

std::string FormatName(std::string_view code, Backend backend) {
  static const std::vector<std::string_view> ge_formats = Words(kGeFormats);
  return backend == Backend::kGe ? Lookup(code, "FORMAT_", 0, ge_formats) : std::string(code);
}

}  // namespace xplainer::mindspore

#pragma once

// The `args` of a Chrome-trace event, packed into a few bytes each.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "xspace/base/wire.h"
#include "xspace/model/text_table.h"

namespace xplainer::chrome {

// The arguments that the importer reads. Their names are interned first, so each is its TextId.
enum ArgKey : uint8_t {
  kArgName = 1,
  kArgLabels,
  kArgCorrelation,
  kArgExternalId,
  kArgExternalId2021,
  kArgSequenceNumber,
  kArgForwardThread,
  kArgInputDims,
  kArgInputDims2021,
  kArgInputTypes,
  kArgConcreteInputs,
  kArgDevice,
  kArgStream,
  kArgRegisters,
  kArgSharedMemory,
  kArgGrid,
  kArgBlock,
  kArgOccupancy,
  kArgCopiedBytes,
  kArgElementsIn,
  kArgElementsOut,
  kArgElementType,
  kArgAllocatedBytes,
  kArgAddress,
  kArgDeviceId,
  kArgDeviceType,
  kArgTotalAllocated,
  kArgTotalReserved,
  kArgTaskType,
};

// `texts` is new.
void InternArgKeys(TextTable& texts);

struct Arg {
  TextId key = 0;
  // Booleans, arrays and objects are texts, as compact JSON.
  using Value = std::variant<int64_t, double, TextId>;
  Value value;
};

void AppendArg(std::string& packed, const Arg& arg);

// Views what AppendArg wrote.
class Args {
 public:
  explicit Args(std::string_view packed) : packed_(packed) {}

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (wire::Reader reader(packed_); !reader.done();) visit(Next(reader));
  }

  std::optional<int64_t> Int(ArgKey key) const;
  std::optional<double> Number(ArgKey key) const;
  // The empty text if absent.
  TextId Text(ArgKey key) const;

 private:
  static Arg Next(wire::Reader& reader);
  std::optional<Arg::Value> Find(ArgKey key) const;

  std::string_view packed_;
};

}  // namespace xplainer::chrome

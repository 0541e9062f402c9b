#include "xspace/testing/text_capture.h"

#include <cmath>
#include <deque>
#include <stdexcept>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xspace/import/xspace/xspace_reader.h"
#include "xspace/import/xspace/xspace_writer.h"

namespace xplainer::inline fixtures {
namespace {

using Words = std::vector<std::string_view>;

int64_t ParsePs(std::string_view microseconds) {
  return std::llround(std::stod(std::string(microseconds)) * kMicrosecondPs);
}

class TextEncoder {
 public:
  std::string Encode(std::string_view text) && {
    for (const std::string_view row : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
      Words cells = absl::StrSplit(row, '|');
      cells.resize(3);
      for (std::string_view& cell : cells) cell = absl::StripAsciiWhitespace(cell);
      AddRow(cells[0], cells[1], cells[2]);
    }
    StringSink sink;
    std::move(space_).Write(sink);
    return std::move(sink.text());
  }

 private:
  void AddRow(std::string_view head, std::string_view second, std::string_view third) {
    if (absl::ConsumePrefix(&head, "warning ")) return space_.AddWarning(head);
    if (absl::ConsumePrefix(&head, "error ")) return space_.AddError(head);
    if (absl::ConsumePrefix(&head, "plane ")) {
      plane_ =
          &space_.AddPlane(PlaneHeader::Named(0, std::string(head)).ordinal().value_or(0), head);
      types_.clear();
      for (const xspace::NewStat& stat : ParseStats(second)) plane_->AddPlaneStat(stat);
    } else if (absl::ConsumePrefix(&head, "type ")) {
      types_[head] = plane_->AddType(head, second, ParseStats(third));
    } else if (absl::ConsumePrefix(&head, "line ")) {
      const Words words = absl::StrSplit(head, absl::MaxSplits(' ', 1));
      line_ = plane_->LineWithId(std::stoll(std::string(words.at(0))));
      plane_->NameLine(line_, words.at(1));
    } else {
      const Words words = absl::StrSplit(head, absl::MaxSplits(' ', 2));
      const auto type = types_.find(words.at(2));
      plane_->AddEvent(line_, type != types_.end() ? type->second : plane_->TypeNamed(words[2]),
                       ParsePs(words[0]), ParsePs(words[1]), ParseStats(second));
    }
  }

  std::vector<xspace::NewStat> ParseStats(std::string_view text) {
    std::vector<xspace::NewStat> stats;
    for (const std::string_view item : absl::StrSplit(text, ';', absl::SkipWhitespace())) {
      const Words parts = absl::StrSplit(absl::StripAsciiWhitespace(item), absl::MaxSplits('=', 1));
      std::string_view value = parts.at(1);
      xspace::NewStat& stat = stats.emplace_back(parts[0], value);
      if (int64_t integer = 0; absl::SimpleAtoi(value, &integer)) {
        stat.value = integer;
      } else if (uint64_t natural = 0; absl::SimpleAtoi(value, &natural)) {
        stat.value = natural;
      } else if (double real = 0; absl::SimpleAtod(value, &real)) {
        stat.value = real;
      } else if (absl::ConsumePrefix(&value, "hex:")) {
        stat.value = xspace::NewStat::Bytes{bytes_.emplace_back(absl::HexStringToBytes(value))};
      }
    }
    return stats;
  }

  xspace::XSpaceWriter space_;
  xspace::PlaneWriter* plane_ = nullptr;
  xspace::PlaneWriter::LineHandle line_ = {};
  absl::flat_hash_map<std::string_view, xspace::PlaneWriter::TypeHandle> types_;
  std::deque<std::string> bytes_;
};

}  // namespace

std::string EncodeTextCapture(std::string_view text) { return TextEncoder().Encode(text); }

std::unique_ptr<Capture> TextCapture(std::string_view text, std::string_view host) {
  auto capture = std::make_unique<Capture>();
  capture->host = host;
  capture->path = absl::StrCat(host, ".xplane.pb");
  xspace::ReadXSpace(MemorySource(capture->path, EncodeTextCapture(text)), *capture);
  return capture;
}

EventRef FindEvent(const Capture& capture, std::string_view name, int occurrence) {
  for (const Plane* plane : capture.EventPlanes()) {
    for (Row row = 0; row < plane->events.size(); ++row) {
      if (plane->NameOf(row) == name && occurrence-- == 0) return {plane->index, row};
    }
  }
  throw std::out_of_range(absl::StrCat("no event named ", name));
}

}  // namespace xplainer::inline fixtures

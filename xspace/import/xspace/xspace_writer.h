#pragma once

// Encodes an XSpace without an object per event.

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/sink.h"

namespace xplainer::xspace {

// A stat to be written. Its texts are copied.
struct NewStat {
  struct Bytes {
    std::string_view bytes;
  };
  std::string_view name;
  std::variant<int64_t, uint64_t, double, std::string_view, Bytes> value;
};

// For one thread.
class PlaneWriter {
 public:
  enum class LineHandle : uint32_t {};
  enum class TypeHandle : uint64_t {};

  PlaneWriter(int64_t id, std::string_view name) : id_(id), name_(name) {}

  // The line of that id, added on first use.
  LineHandle LineWithId(int64_t id);
  void NameLine(LineHandle line, std::string_view name);
  void SetLineDisplay(LineHandle line, int64_t display_id, std::string_view display_name);

  // The type of that name, added on first use.
  TypeHandle TypeNamed(std::string_view name);
  // A type of its own, whose stats apply to all its events.
  TypeHandle AddType(std::string_view name, std::string_view display_name,
                     std::span<const NewStat> stats);

  // Events may come in any order. Times count from the capture's origin.
  void AddEvent(LineHandle line, TypeHandle type, int64_t start_ps, int64_t duration_ps,
                std::span<const NewStat> stats = {});
  void AddEvent(LineHandle line, TypeHandle type, int64_t start_ps, int64_t duration_ps,
                std::initializer_list<NewStat> stats) {
    AddEvent(line, type, start_ps, duration_ps, std::span(stats));
  }
  void AddPlaneStat(const NewStat& stat);
  // Lists a name that no event need have.
  void DeclareStat(std::string_view name) { IdOfText(name); }

 private:
  friend class XSpaceWriter;

  struct EncodedLine {
    std::string header;
    std::vector<std::string> blocks;  // Of events; never regrown, so memory does not double.
  };

  // The id of a stat's name or text, added on first use.
  uint64_t IdOfText(std::string_view text);
  // Into room that was made beforehand. Returns the end of what it wrote.
  char* PutStat(char* out, uint64_t tag, const NewStat& stat);
  void AppendStat(std::string& out, uint64_t tag, const NewStat& stat);
  // Releases the memory as it goes.
  void Write(Sink& sink);

  int64_t id_;
  std::string name_;
  std::vector<EncodedLine> lines_;
  absl::flat_hash_map<int64_t, LineHandle> line_by_id_;
  absl::flat_hash_map<std::string, TypeHandle> type_by_name_;
  absl::flat_hash_map<std::string, uint64_t> id_by_text_;
  uint64_t type_count_ = 0;
  std::string encoded_types_;
  std::string encoded_texts_;
  std::string encoded_stats_;
  std::string event_scratch_;
};

class XSpaceWriter {
 public:
  // The reference stays valid. The name decides the plane's kind.
  PlaneWriter& AddPlane(int64_t id, std::string_view name) {
    return planes_.emplace_back(id, name);
  }
  void AddError(std::string_view text);
  void AddWarning(std::string_view text);
  void AddHostname(std::string_view text);

  void Write(Sink& sink) &&;

 private:
  std::deque<PlaneWriter> planes_;
  std::string encoded_texts_;
};

}  // namespace xplainer::xspace

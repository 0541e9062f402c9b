#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/byte_source.h"
#include "xspace/base/lazy.h"
#include "xspace/hlo/module.h"
#include "xspace/model/capture.h"

namespace xplainer::hlo {

// The compiled programs of a capture: `capture.Cached<hlo::Modules>()`. Each is parsed on first
// use. Safe to use from many threads.
class Modules {
 public:
  explicit Modules(const Capture& capture);

  bool empty() const { return slots_.empty(); }
  // Ascending.
  const std::vector<uint64_t>& program_ids() const { return program_ids_; }
  bool Has(uint64_t program_id) const { return by_id_.contains(program_id); }
  // "jit_step(17)", without parsing the module. Empty if it is absent.
  std::string NameOf(uint64_t program_id) const;
  // The program as stored. Empty if it is absent.
  std::string Bytes(uint64_t program_id) const;

  // Null if the module is absent or damaged.
  const Module* Find(uint64_t program_id) const;
  // The same for each id, parsed in parallel.
  std::vector<const Module*> FindAll(std::span<const uint64_t> program_ids) const;

  // What is wrong with these modules, which it parses.
  std::vector<std::string> Warnings(std::span<const uint64_t> program_ids) const;
  // The same for the modules parsed so far, which depends on what else has used the capture.
  std::vector<std::string> Warnings() const;

  // An estimate for when all are parsed.
  size_t MemoryBytes() const;

 private:
  struct Slot {
    std::shared_ptr<const ByteSource> source;
    ByteRange range;
    std::string_view stored_name;
    Lazy<std::unique_ptr<Module>> module;
  };

  std::deque<Slot> slots_;
  absl::flat_hash_map<uint64_t, const Slot*> by_id_;
  std::vector<uint64_t> program_ids_;
};

}  // namespace xplainer::hlo

// Changes one field deep inside a protobuf message and mends the lengths around it. Blind changes
// would nearly all be refused by the outermost framing.

#include <algorithm>
#include <random>
#include <string>

#include "google/protobuf/unknown_field_set.h"
#include "tests/fuzz/harness.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace xplainer::fuzz {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

uint64_t OddNumber(uint64_t old, std::mt19937_64& random) {
  const uint64_t power = uint64_t{1} << random() % 64;
  const uint64_t choices[] = {random() % 20, old + 1,   old - 1,  power,     power - 1,
                              -power,        INT64_MAX, random(), old * 1000};
  return choices[random() % std::size(choices)];
}

void MutateBytes(std::string& bytes) {
  constexpr size_t kMostGrowthBytes = 32;
  const size_t size = bytes.size();
  bytes.resize(size + kMostGrowthBytes);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void MutateMessage(std::string& bytes, std::mt19937_64& random) {
  constexpr int kRarely = 16;
  constexpr int kHighestNewField = 40;
  UnknownFieldSet fields;
  if (!fields.ParseFromString(bytes) || fields.empty()) return MutateBytes(bytes);
  const int index = static_cast<int>(random() % fields.field_count());
  UnknownField& field = *fields.mutable_field(index);
  const uint64_t choice = random() % kRarely;
  if (choice == 0) {
    fields.DeleteSubrange(index, 1);
  } else if (choice == 1) {
    fields.AddField(UnknownField(field));
  } else if (choice == 2) {
    fields.AddVarint(1 + static_cast<int>(random() % kHighestNewField), OddNumber(0, random));
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(OddNumber(field.varint(), random));
  } else if (field.type() == UnknownField::TYPE_FIXED64) {
    field.set_fixed64(OddNumber(field.fixed64(), random));
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    MutateMessage(*field.mutable_length_delimited(), random);
  }
  fields.SerializeToString(&bytes);
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  constexpr int kOneIn = 8;
  std::mt19937_64 random(seed);
  if (random() % kOneIn == 0) return LLVMFuzzerMutate(data, size, max_size);
  const Input input(data, size);
  std::string bytes(input.content);
  MutateMessage(bytes, random);
  bytes += static_cast<char>(random() % 3 == 0 ? random() : input.question);
  if (bytes.size() > max_size) return size;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace xplainer::fuzz

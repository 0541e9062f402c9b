#include "xspace/import/riegeli/riegeli_reader.h"

#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "xspace/base/error.h"
#include "xspace/base/wire.h"
#include "xspace/import/riegeli/highway_hash.h"
#include "xspace/import/riegeli/record_store.h"
#include "xspace/import/riegeli/testing/file_builder.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::riegeli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

using riegeli::FileBuilder;

constexpr size_t kBlock = FileBuilder::kBlockBytes;

std::unique_ptr<Capture> Read(const FileBuilder& file) {
  auto capture = std::make_unique<Capture>();
  capture->path = "file";
  ReadRiegeli(MemorySource("file", file.bytes), *capture);
  return capture;
}

std::string Record(int start_us, const std::string& name, size_t noise_bytes = 1) {
  std::minstd_rand random(start_us);
  std::string noise;
  while (noise.size() < noise_bytes) noise += static_cast<char>('g' + random() % 20);
  return EncodeTextCapture(
      absl::StrCat("plane /host:CPU\nline 1 main\n", start_us, " 1 ", name, " | noise=", noise));
}

std::vector<std::string> Names(const Capture& capture) {
  std::vector<std::string> names;
  const Plane& plane = capture.plane(0);
  names.reserve(plane.events.size());
  for (Row row = 0; row < plane.events.size(); ++row) names.emplace_back(plane.NameOf(row));
  return names;
}

TEST(HighwayHash, GivesThePublishedValues) {
  std::string bytes(64, '\0');
  std::iota(bytes.begin(), bytes.end(), 0);
  const std::array<uint64_t, 4> key = {0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110,
                                       0x1F1E1D1C1B1A1918};
  const std::pair<size_t, uint64_t> published[] = {
      {0, 0x907A56DE22C26E53},  {1, 0x7EAB43AAC7CDDD78},  {2, 0xB8D0569AB0B53D62},
      {3, 0x5C6BEFAB8A463D80},  {4, 0xF205A46893007EDA},  {15, 0x40793F86A449F33B},
      {16, 0xCFAB3489F97EB832}, {19, 0x75D9518E2371C504}, {31, 0x9FC7007CCF035A68},
      {32, 0xA0C964D9ECD580FC}, {33, 0x2C90F73CA03181FC}, {64, 0x75542C5D4CD2A6FF}};
  for (const auto& [size, hash] : published) {
    EXPECT_EQ(riegeli::HighwayHash(key, bytes.substr(0, size)), hash) << size;
  }
}

TEST(Riegeli, MergesRecordsOfEachCodecAcrossBlocks) {
  FileBuilder file;
  file.AddRecords(0, {Record(1, "a", 2 * kBlock), Record(2, "b")});
  file.AddRecords('z', {Record(3, "c", 3 * kBlock)});
  file.AddRecords('s', {Record(4, "d"), Record(5, "a")});
  EXPECT_TRUE(LooksLikeRiegeli(file.bytes));
  const auto capture = Read(file);
  EXPECT_THAT(Names(*capture), ElementsAre("a", "b", "c", "d", "a"));
  EXPECT_THAT(capture->losses, IsEmpty());
}

TEST(Riegeli, FindsChunksWhereverABlockHeaderFalls) {
  for (size_t before_block = 0; before_block < 130; ++before_block) {
    FileBuilder file;
    file.PadTo(kBlock - before_block);
    file.AddRecords(0, {Record(1, "a")});
    file.AddRecords(0, {Record(2, "b")});
    ASSERT_THAT(Names(*Read(file)), ElementsAre("a", "b")) << before_block;
  }
}

TEST(Riegeli, ReportsEachLossAndKeepsTheRest) {
  FileBuilder file;
  const size_t bad_data = file.AddRecords('z', {Record(1, "lost")});
  file.AddRecords('z', {Record(2, "kept")});
  const size_t bad_header = file.AddRecords(0, {Record(3, "lost", kBlock)});
  file.AddRecords('s', {Record(4, "found")});
  file.AddRecords(0, {Record(5, "cut")});
  file.bytes[bad_data + 50] ^= 1;
  file.bytes[bad_header + 9] ^= 1;
  file.bytes.pop_back();
  const auto capture = Read(file);
  EXPECT_THAT(Names(*capture), ElementsAre("kept", "found", "cut"));
  EXPECT_THAT(capture->losses, ElementsAre(HasSubstr("hash does not match"),
                                           HasSubstr("header is damaged"), HasSubstr("cut off")));
}

TEST(RecordStore, KeepsLargeContentOutOfMemory) {
  constexpr uint64_t kSize = riegeli::RecordStore::kMostBytesInMemory + 4;
  setenv("TMPDIR", testing::TempDir().c_str(), 1);
  riegeli::RecordStore store("file", kSize);
  store.Put(kSize - 4, "ab");
  const auto source = std::move(store).Finish();
  EXPECT_EQ(source->Copy({kSize - 5, 5}), std::string("\0ab\0\0", 5));
  EXPECT_EQ(source->path(), "file");
  EXPECT_EQ(source->MemoryBytes(), 0);
}

TEST(Riegeli, ACompressedChunkThatIsCutOffGivesItsWholeEvents) {
  for (const char codec : {'z', 's'}) {
    FileBuilder file;
    // Zstandard decodes whole blocks of 128 KiB. The noise is stored after its event.
    file.AddRecords(codec, {Record(1, "whole"), Record(2, "cut", 8 * kBlock), Record(3, "lost")});
    file.bytes.resize(file.bytes.size() / 2);
    const auto capture = Read(file);
    EXPECT_THAT(Names(*capture), ElementsAre("whole", "cut")) << codec;
    EXPECT_THAT(capture->losses, ElementsAre(HasSubstr("cut off")));
  }
}

TEST(Riegeli, RefusesFilesWithNothingToRead) {
  const auto fails_with = [](const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); };
  FileBuilder file;
  EXPECT_THAT([&] { Read(file); }, fails_with("has no records"));
  file.AddChunk('t', "x", 1, 1);
  EXPECT_THAT([&] { Read(file); }, fails_with("transposed"));
  file.AddChunk('r', "z", 1, uint64_t{1} << 50);
  EXPECT_THAT([&] { Read(file); }, fails_with("times as large"));
}

}  // namespace
}  // namespace xplainer::riegeli

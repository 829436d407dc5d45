#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <set>

#include "platform/objects/multipart_uploads.h"
#include "platform/service_error.h"
#include "support/properties.h"

namespace clary::platform {
namespace {

template <class Action>
std::string code_of(const Action& action) {
  try {
    action();
  } catch (const ServiceError& error) {
    return error.code;
  }
  return "(no error)";
}

class ObjectStoreTest : public testing::Test {
 protected:
  ObjectStoreTest() { store_.create_bucket("bucket"); }

  static Location at(const std::string& key) { return {"bucket", key}; }

  void put(const std::string& key, const std::string& content) {
    store_.write(at(key), [&](const ObjectStore::Sink& sink) { sink(content); });
  }

  std::string get(const std::string& key) {
    std::string content;
    store_.read(at(key), [&](std::string_view bytes) { content += bytes; });
    return content;
  }

  Part add_part(const Upload& upload, int number, const std::string& content) {
    BlobWriter data = uploads_.begin_part(upload);
    data.write(content);
    return uploads_.finish_part(upload, number, data, "");
  }

  void complete(const Upload& upload, const std::vector<Part>& parts) {
    uploads_.complete(upload, parts, [](const std::vector<Part>&) { return Attributes(); });
  }

  int entries_on_disk() const { return std::distance(fs::recursive_directory_iterator(blobs_), {}); }

  TemporaryDirectory folder_;
  fs::path blobs_ = folder_.path() / "objects";
  Database database_{folder_.path() / "db"};
  ObjectStore store_{database_, blobs_};
  MultipartUploads uploads_{store_};
};

TEST_F(ObjectStoreTest, BytesGoWithTheLastObjectThatSharesThem) {
  put("../../a", "old");
  put("../../a", "new");
  store_.copy(store_.find(at("../../a")).value(), at("b"));
  EXPECT_EQ(entries_on_disk(), 1);
  store_.remove(at("../../a"));
  EXPECT_EQ(get("b"), "new");
  store_.remove(at("b"));
  EXPECT_EQ(entries_on_disk(), 0);
  EXPECT_EQ(code_of([&] { get("b"); }), "NoSuchKey");
}

TEST_F(ObjectStoreTest, AFullDiskChangesNothing) {
  put("a", "kept");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1 << 20, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string code = code_of([&] { put("a", std::string(2 << 20, 'x')); });
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(code, "InsufficientStorage");
  EXPECT_EQ(get("a"), "kept");
  EXPECT_EQ(entries_on_disk(), 1);
}

TEST_F(ObjectStoreTest, CollectsWhatCrashesLeftButNotLiveWrites) {
  const Upload upload = uploads_.create(at("parts"), {});
  const Part part = add_part(upload, 1, "part");
  write_file(blobs_ / "left", "x");
  write_file(blobs_ / upload.id / "left", "x");
  store_.write(at("live"), [&](const ObjectStore::Sink& sink) {
    sink("li");
    Database other(folder_.path() / "db");
    ObjectStore(other, blobs_).collect_garbage();
    sink("ve");
  });
  complete(upload, {part});
  EXPECT_EQ(get("live") + get("parts"), "livepart");
  EXPECT_EQ(entries_on_disk(), 3);
}

TEST_F(ObjectStoreTest, AReaderOutlastsTheDeletionOfItsParts) {
  const Upload upload = uploads_.create(at("a"), {});
  const std::string first(5 << 20, 'x');
  add_part(upload, 3, "replaced");
  add_part(upload, 2, "left out");
  complete(upload, {add_part(upload, 1, first), add_part(upload, 3, "end")});
  EXPECT_EQ(entries_on_disk(), 3);
  {
    ObjectReader reader = store_.open(at("a"));
    store_.remove(at("a"));
    store_.collect_garbage();
    std::string tail;
    reader.read(std::ssize(first) - 2, 5, [&](std::string_view bytes) { tail += bytes; });
    EXPECT_EQ(tail, "xxend");
  }
  EXPECT_EQ(entries_on_disk(), 0);
}

TEST_F(ObjectStoreTest, ARefusedCompletionLeavesTheUploadOpen) {
  const Upload upload = uploads_.create(at("a"), {});
  const Part one = add_part(upload, 1, "small");
  const Part two = add_part(upload, 2, "last");
  EXPECT_EQ(code_of([&] { complete(upload, {one, two}); }), "EntityTooSmall");
  EXPECT_EQ(code_of([&] { complete(upload, {two, one}); }), "InvalidPartOrder");
  EXPECT_EQ(code_of([&] { complete(upload, {{.number = 1, .etag = two.etag}}); }), "InvalidPart");
  EXPECT_EQ(uploads_.parts(upload).size(), 2);
  store_.remove_bucket("bucket");
  EXPECT_EQ(entries_on_disk(), 0);
}

TEST_F(ObjectStoreTest, ReadersSeeWholeVersionsBesideWritersAndACollector) {
  put("a", "00");
  std::atomic<int> writing = 2;
  const auto write = [&] {
    for (char digit = '0'; digit < '0' + 40; ++digit) put("a", {digit, digit});
    --writing;
  };
  {
    const std::jthread first(write);
    const std::jthread second(write);
    while (writing > 0) {
      store_.collect_garbage();
      const std::string content = get("a");
      ASSERT_EQ(content, std::string(2, content.at(0)));
    }
  }
  store_.collect_garbage();
  EXPECT_EQ(entries_on_disk(), 1);
}

TEST_F(ObjectStoreTest, PagedListingsAgreeWithAModel) {
  const auto texts = [](size_t longest) {
    return rc::gen::map(
        rc::gen::resize(longest, rc::gen::container<std::vector<std::string>>(rc::gen::resize(
                                     100, rc::gen::element<std::string>("a", "/", "0", "é")))),
        [](const auto& letters) { return std::accumulate(letters.begin(), letters.end(), std::string()); });
  };
  std::vector<std::string> keys{"a", "/", "0", "é"};
  for (size_t shorter = 0; keys.size() < 150; shorter += 2) {
    for (const char* letter : {"a", "/", "é"}) keys.push_back(keys[shorter] + letter);
  }
  for (const std::string& key : keys) put(key, "");
  EXPECT_TRUE(rc::check([&] {
    const std::string prefix = *texts(2);
    const std::string delimiter = *texts(2);
    std::string after = *texts(3);
    const int limit = *rc::gen::inRange(1, 20);
    std::set<std::string> expected;
    for (const std::string& key : keys) {
      const size_t cut = delimiter.empty() ? std::string::npos : key.find(delimiter, prefix.size());
      const std::string entry = cut == std::string::npos ? key : key.substr(0, cut + delimiter.size());
      if (key.starts_with(prefix) && entry > after) expected.insert(entry);
    }
    std::vector<std::string> listed;
    do {
      const Listing page = store_.list(at(prefix), delimiter, after, limit);
      std::multiset<std::string> entries(page.common_prefixes.begin(), page.common_prefixes.end());
      for (const ObjectInfo& object : page.objects) entries.insert(object.key);
      RC_ASSERT(std::ssize(entries) <= limit);
      if (!page.next.empty()) RC_ASSERT(std::ssize(entries) == limit);
      listed.insert(listed.end(), entries.begin(), entries.end());
      after = page.next;
    } while (!after.empty());
    RC_ASSERT(listed == std::vector(expected.begin(), expected.end()));
  }));
}

}  // namespace
}  // namespace clary::platform

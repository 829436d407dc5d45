#include "base/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "base/random.h"
#include "support/errors.h"

namespace clary {
namespace {

using testing::HasSubstr;

struct Member {
  std::string name;
  std::string contents;
  const char* symlink = nullptr;
  const char* hardlink = nullptr;
  mode_t type = AE_IFREG;
};

std::string incompressible(size_t size) {
  Random random(1);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(random.next());
  return bytes;
}

class ArchiveTest : public testing::Test {
 protected:
  void pack(const std::vector<Member>& members) const {
    struct archive* writer = archive_write_new();
    archive_write_add_filter_gzip(writer);
    archive_write_set_format_gnutar(writer);
    archive_write_open_filename(writer, archive_.c_str());
    for (const Member& member : members) {
      archive_entry* entry = archive_entry_new();
      archive_entry_set_pathname(entry, member.name.c_str());
      archive_entry_set_filetype(entry, member.symlink != nullptr ? AE_IFLNK : member.type);
      if (member.symlink != nullptr) archive_entry_set_symlink(entry, member.symlink);
      if (member.hardlink != nullptr) archive_entry_set_hardlink(entry, member.hardlink);
      archive_entry_set_size(entry, std::ssize(member.contents));
      EXPECT_EQ(archive_write_header(writer, entry), ARCHIVE_OK);
      archive_write_data(writer, member.contents.data(), member.contents.size());
      archive_entry_free(entry);
    }
    archive_write_free(writer);
  }

  std::string extraction_error(const ArchiveLimits& limits = {}) const {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    return input_error_of([&] { extract_archive(archive_, folder_, limits); });
  }

  TemporaryDirectory scratch_;
  fs::path archive_ = scratch_.path() / "model.tar.gz";
  fs::path folder_ = scratch_.path() / "unpacked";
};

TEST_F(ArchiveTest, UnpacksFilesFoldersAndInnerLinks) {
  const std::string weights = incompressible(600000);
  pack({{.name = "./", .type = AE_IFDIR},
        {.name = "snapshot/weights", .symlink = "../blobs/a"},
        {"./blobs/a", weights},
        {.name = "copy", .hardlink = "./blobs/a"},
        {"語彙.txt", ""}});
  ASSERT_EQ(extraction_error(), "(no error)");
  for (const char* name : {"blobs/a", "snapshot/weights", "copy"})
    EXPECT_TRUE(read_file(folder_ / name) == weights);
  EXPECT_EQ(read_file(folder_ / "語彙.txt"), "");
}

TEST_F(ArchiveTest, NothingLeavesTheFolder) {
  const fs::path outside = scratch_.path() / "outside";
  write_file(outside, "untouched");
  const std::vector<std::vector<Member>> archives = {
      {{"../outside", "x"}},
      {{"a/../../outside", "x"}},
      {{outside, "x"}},
      {{.name = "link", .symlink = ".."}, {"link/outside", "x"}},
      {{.name = "link", .symlink = outside.c_str()}, {"link", "x"}},
      {{.name = "link", .hardlink = "../outside"}, {"link", "x"}},
      {{.name = "pipe", .type = AE_IFIFO}},
      {{"clash", "x"}, {"clash/inner", "x"}},
  };
  for (const auto& members : archives) {
    pack(members);
    EXPECT_THAT(extraction_error(), HasSubstr("the member " + members[0].name));
    EXPECT_EQ(read_file(outside), "untouched");
  }
}

TEST_F(ArchiveTest, EnforcesItsLimits) {
  pack({{"a", "12345"}, {"b", "12345"}});
  EXPECT_EQ(extraction_error({.max_bytes = 10, .max_members = 2}), "(no error)");
  EXPECT_THAT(extraction_error({.max_bytes = 9}), HasSubstr("more than 9 bytes"));
  EXPECT_THAT(extraction_error({.max_members = 1}), HasSubstr("more than 1 members"));
}

TEST_F(ArchiveTest, ReportsDamage) {
  pack({{"weights", incompressible(600000)}});
  const std::string whole = read_file(archive_);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged :
       {flipped, whole.substr(0, whole.size() - 4), whole.substr(0, 20), whole.substr(0, whole.size() / 2),
        std::string("<html>Not found</html>"), std::string()}) {
    write_file(archive_, damaged);
    EXPECT_THAT(extraction_error(), HasSubstr("model.tar.gz is truncated, damaged or not")) << damaged.size();
  }
}

TEST_F(ArchiveTest, AFailedWriteIsNotTheUsersFault) {
  pack({{"weights", incompressible(5000)}});
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{.rlim_cur = 1000, .rlim_max = usual.rlim_max};
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string message;
  try {
    extraction_error();
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, usual_handler);
  EXPECT_THAT(message, HasSubstr("weights: File too large"));
}

}  // namespace
}  // namespace clary

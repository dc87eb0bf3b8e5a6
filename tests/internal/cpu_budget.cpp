// CPU quotas, read from made-up cgroup trees.
#include "runtime/cpu_budget.hpp"

#include "cpu/scratch_folder.hpp"

#include <doctest/doctest.h>

namespace {

class cgroups {
 public:
  void set_version_2(const std::string& group, const std::string& max) const {
    folder_.write("mount" + group + "/cpu.max", max + "\n");
  }

  void set_version_1(const std::string& group, const std::string& quota, const std::string& period = "100000") const {
    folder_.write("mount/cpu" + group + "/cpu.cfs_quota_us", quota + "\n");
    folder_.write("mount/cpu" + group + "/cpu.cfs_period_us", period + "\n");
  }

  std::optional<unsigned> limit_for(const std::string& membership) const {
    folder_.write("cgroup", membership);
    return tandem::detail::cgroup_cpu_limit(folder_.path("cgroup"), folder_.path("mount"));
  }

 private:
  test::scratch_folder folder_;
};

}  // namespace

TEST_CASE_FIXTURE(cgroups, "a version 2 quota is rounded up to whole CPUs") {
  for (const auto& [max, cpus] :
       {std::pair{"200000 100000", 2U}, {"150000 100000", 2U}, {"1000 100000", 1U}, {"200001 50000", 5U}}) {
    set_version_2("/app", max);
    CHECK(limit_for("0::/app\n") == cpus);
  }
}

TEST_CASE_FIXTURE(cgroups, "the tightest quota of a cgroup and its ancestors counts, and no other cgroup's") {
  set_version_2("/a", "800000 100000");
  set_version_2("/a/b", "300000 100000");
  set_version_2("/a/b/c", "max 100000");
  set_version_2("/a/b/c/d", "600000 100000");
  set_version_2("/a/sibling", "100000 100000");
  CHECK(limit_for("0::/a/b/c/d\n") == 3U);
  CHECK(limit_for("0::/a\n") == 8U);
}

TEST_CASE_FIXTURE(cgroups, "a container that sees its own cgroup at the root of the mount gets that quota") {
  set_version_2("", "200000 100000");
  CHECK(limit_for("0::/\n") == 2U);
  CHECK(limit_for("0::/system.slice/docker-1234.scope\n") == 2U);
  set_version_1("", "400000");
  CHECK(limit_for("3:cpu,cpuacct:/docker/1234\n") == 4U);
}

TEST_CASE_FIXTURE(cgroups, "version 1 is read from the cpu controller's line alone") {
  set_version_1("/jobs", "125000", "50000");
  set_version_1("/jobs/mine", "-1");
  set_version_1("/other", "100000");
  CHECK(limit_for("5:cpuset:/other\n4:cpuacct,cpu:/jobs/mine\n1:name=systemd:/other\n0::/other\n") == 3U);
  CHECK(limit_for("4:cpu:/jobs") == 3U);
  CHECK_FALSE(limit_for("4:cpuacct:/other\n"));
}

TEST_CASE_FIXTURE(cgroups, "a cgroup's name may hold colons and spaces") {
  set_version_2("/pod:cri:a b", "200000 100000");
  CHECK(limit_for("0::/pod:cri:a b\n") == 2U);
}

TEST_CASE_FIXTURE(cgroups, "missing, unlimited and malformed files set no limit") {
  for (const char* max : {"max 100000", "", "nonsense", "100000", "100000 0", "0 100000", "-5 100000"}) {
    CAPTURE(max);
    set_version_2("/app", max);
    CHECK_FALSE(limit_for("0::/app\n"));
  }
  for (const char* membership : {"", "\n", "nonsense", "0::", "0::/absent\n", "0::relative\n"})
    CHECK_FALSE(limit_for(membership));
  const test::scratch_folder empty;
  CHECK_FALSE(tandem::detail::cgroup_cpu_limit(empty.path("cgroup"), empty.path("mount")));
}

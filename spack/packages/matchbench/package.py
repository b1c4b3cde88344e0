# It uses the first version of Spack's package interface, which 0.23 and 1.x both read.
from pathlib import Path

from spack.package import *


class Matchbench(CMakePackage):
    """Benchmarks of what threads do to MPI communication, and a driver for studies of them."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[3].as_uri()

    license("BSD-3-Clause")

    version("develop")

    variant("driver", default=True, description="Install the matchbench command")
    variant("lapack", default=True, description="Build mini_cholesky")

    depends_on("c", type="build")
    depends_on("cmake@3.18:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("uthash", type="build")
    depends_on("mpi@3.1:")
    depends_on("hwloc@2:")
    depends_on("jansson@2.11:")
    depends_on("lapack", when="+lapack")

    with when("+driver"):
        extends("python")
        depends_on("python@3.11:", type=("build", "run"))
        depends_on("py-pip", type="build")
        depends_on("py-hatchling@1.27:", type="build")
        # As in pyproject.toml.
        depends_on("py-beautifulsoup4@4.12:", type="run")
        depends_on("py-jinja2@3.1:", type="run")
        depends_on("py-matplotlib@3.7:", type="run")
        depends_on("py-numpy@1.24:", type="run")
        depends_on("py-psutil@5.9:", type="run")
        depends_on("py-pydantic@2.7:", type="run")
        depends_on("py-ruptures@1.1.9:", type="run")
        depends_on("py-scipy@1.14:", type="run")
        depends_on("py-tqdm@4.64:", type="run")
        # The driver builds the suite again for each other MPI that it meets.
        depends_on("cmake@3.18:", type="run")
        depends_on("pkgconfig", type="run")
        depends_on("hwloc@2:", type="run")
        depends_on("jansson@2.11:", type="run")
        depends_on("mpi@3.1:", type="run")

    def cmake_args(self) -> "list[str]":
        return [
            self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_LAPACK", self.spec.satisfies("~lapack")),
        ]

    @run_after("install", when="+driver")
    def install_driver(self) -> None:
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
        python("-m", "pip", "install", *offline, f"--prefix={self.prefix}", self.stage.source_path)

    def setup_run_environment(self, env: "EnvironmentModifications") -> None:
        # Under this MPI the driver then takes these programs, and builds none.
        env.prepend_path("MATCHBENCH_BUILD", self.prefix)

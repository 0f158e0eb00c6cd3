"""Fetches the programs that tests need, so that no download counts against a test's time limit."""

from counterfoil.devserver.programs import ProgramUnavailable, conda_install, find_temporal

# Each package and program that a test gives to `conda_program`.
PACKAGES = {
    "docker-compose": "docker-compose",
    "gitea": "gitea",
    "jaeger-all-in-one": "jaeger-all-in-one",
    "opensearch": "opensearch",
}


def main() -> None:
    # A failure is left to the tests that need the program: they skip, or fail in CI.
    try:
        find_temporal()
    except ProgramUnavailable as error:
        print(error)
    for package, program in PACKAGES.items():
        print(f"{package}: ", end="", flush=True)
        try:
            print(conda_install(package, program))
        except ProgramUnavailable as error:
            print(error)


if __name__ == "__main__":
    main()

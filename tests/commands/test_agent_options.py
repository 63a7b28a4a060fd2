"""The agent's options, from its command line and its environment."""

import pytest

from support.agents import clean_environment

NOWHERE = "http://127.0.0.1:1"  # these runs end before they would send anything


@pytest.fixture
def refusal(sonde, tmp_path):
    def run(status, *options, **variables):
        environment = {**clean_environment(), "STATE_DIRECTORY": tmp_path, **variables}
        return sonde("agent", *options, env=environment).check(status).stderr

    return run


def test_bad_usage_names_the_cause(refusal):
    for options, cause in [
            ("--interval 10ms", "from 100ms to 1h"), ("--max-memory 8M", "at least 64M"),
            ("--max-disk 0", "at least 4K"), ("--listen 70000", "--listen takes a port"),
            ("--push pyroscope:4040", "takes a URL"), ("--label region", "KEY=VALUE"),
            ("--label __name__=x", "KEY=VALUE"), ("--label pod=x", "already have the label"),
            ("--label a=1 --label a=2", "already have"), ("--token-file t", "goes with --listen"),
            ("--push-headers h", "goes with --push"), (f"--push {NOWHERE} --push-ca c", "https"),
            (" ".join(f"--label k{number}=v" for number in range(21)), "at most 20"),
            ("--listen 0 --max-disk 1G", "goes with --dir"), ("-- sleep 1", "runs no command")]:
        assert cause in refusal(2, *options.split())
    assert "SONDE_MAX_DISK: --max-disk takes a size" in refusal(2, SONDE_MAX_DISK="lots")
    assert "SONDE_THREADS: it takes 1 or 0" in refusal(2, SONDE_THREADS="maybe")


def test_bad_variables_of_opentelemetry_name_the_cause(refusal):
    for name, value, cause in [
            ("PROTOCOL", "grpc", "only http/protobuf"), ("COMPRESSION", "zstd", "gzip or none"),
            ("TIMEOUT", "10s", "milliseconds"), ("HEADERS", "a=b,hunter2", "item 2 of"),
            ("HEADERS", "a=hunter2%0D%0Ab: c", "is no header"),
            ("CERTIFICATE", "no", "cannot read"),
            ("PROFILES_ENDPOINT", "http://me:hunter2@127.0.0.1:1", "no user, password"),
            ("CLIENT_CERTIFICATE", "no", "cannot read no"), ("CLIENT_KEY", "key", "goes with")]:
        stderr = refusal(2, **{"OTEL_EXPORTER_OTLP_ENDPOINT": "https://127.0.0.1:1",
                               "OTEL_EXPORTER_OTLP_" + name: value})
        assert cause in stderr and name in stderr and "hunter2" not in stderr


def test_credentials_in_the_wrong_place_are_refused_and_not_repeated(refusal, tmp_path):
    (tmp_path / "bad").write_text("X-Scope-OrgID: a\nBearer hunter2\n")
    for status, options, cause in [
            (2, "--push http://me:hunter2@127.0.0.1:1", "--push-headers"),
            (2, f"--push {NOWHERE}/?key=hunter2", "--push-headers"),
            (1, f"--push {NOWHERE} --push-headers bad", "line 2 of bad is no header"),
            (1, "--listen 0 --token hunter2", "not what belongs in it"),
            (1, "--listen 0 --token-file bad", "bad does not hold one word")]:
        stderr = refusal(status, *options.split())
        assert cause in stderr and "hunter2" not in stderr


def test_what_cannot_be_opened_is_refused_before_sampling(refusal, tmp_path):
    (tmp_path / "file").touch()
    for options, cause in [("--dir file", "cannot keep windows in file: Not a directory"),
                           ("--dir /proc/self", "cannot keep windows in /proc/self"),
                           ("--listen 0 --token-file none", "--token-file: there is no such file"),
                           ("--listen 0 --token-file file", "does not hold one word"),
                           ("--push https://127.0.0.1:1 --push-ca none", "cannot read none")]:
        assert cause in refusal(1, *options.split())


def test_library_that_cannot_be_loaded_is_named_with_its_package(refusal, tmp_path):
    for name in ("libmicrohttpd.so.12", "libcurl.so.4", "libcurl-gnutls.so.4"):
        (tmp_path / name).touch()
    assert "libmicrohttpd12" in refusal(1, "--listen", 0, LD_LIBRARY_PATH=tmp_path)
    assert "libcurl4" in refusal(1, "--push", NOWHERE, LD_LIBRARY_PATH=tmp_path)

import pipeline
from made_logs import HEAD, numbered
from manual import run_examples
from support import write_files


def test_the_examples_count_and_convert(tmp_path):
    files = {
        "logs/access.log": numbered(0, 3),
        "apache/access.log": f'{HEAD} "GET / HTTP/1.1" 200 5 1500\n',
        "nginx/access.log": '::1 [2023-10-10T13:55:36+02:00] "GET / HTTP/1.1" 200 0.25\n',
    }
    printed = run_examples("docs/logs.md", write_files(tmp_path, files), {"/var/log/nginx": "logs"})
    assert "\n13\t3\n" in printed
    assert (tmp_path / "requests" / "data" / "day_part=2023-10-10").is_dir()
    for out, column, value in ("out", "duration_us", 1500), ("out2", "duration", 0.25):
        assert pipeline.open_dataset(tmp_path / out).to_arrow()[column].to_pylist() == [value]

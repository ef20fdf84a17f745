from pathlib import Path

STORED = Path(__file__).with_name("stored")
DOCS = Path(__file__).parents[1] / "docs"

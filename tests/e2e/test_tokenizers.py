"""`clary tokenize` against Hugging Face tokenizers and transformers."""

import csv
import gzip
import json
import random
import shutil
import unicodedata
from functools import cache
from pathlib import Path

import pytest
from harness import data_file, json_lines, refusal, write_json_lines
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

BERT, ROBERTA, XLM_R = (
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
)
CASED_BERT = "google-bert/bert-base-cased"
WITH_TOKENIZER_JSON = [
    BERT,
    CASED_BERT,
    "google-bert/bert-base-multilingual-cased",
    ROBERTA,
    XLM_R,
    "sentence-transformers/all-MiniLM-L6-v2",
]
NER, SENTIMENT = "dslim/bert-base-NER", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

FRAGMENT_GROUPS = {
    "english": "the|dress|fits|Well|unbelievable|DON'T|it's|we'll|3.14|1000000|aaaaaaa|.....|!!!|_|-|$|##ing",
    "added tokens": "[MASK]|[SEP]|[mask]|[UNK]|<mask>|<s>|</s>|<unk>|<mask|<pad>|Clary|clary|<L>|<R>|solo",
    "case and compatibility": "café|İstanbul|ΟΔΟΣ|Straße|ǅ|ﬁ|㍿|ﷺ|½|™|Ａｂ１|ｶﾞ|´|¨",
    "scripts": "が|東京都|한국어|ไทย|नमस्ते|العربية|\U00020000|\U0002b820|\u1112\u1161\u11ab",
    "marks": "e\u0301|\u0301|\u0323\u0307|\u0307\u0323|\u0334|\u0f73|\u0344",
    "emoji": "😀|👩\u200d👩\u200d👧|🇯🇵|❤\ufe0f|👍🏽",
    "invisible": "\0|\x01|\x1c|\x7f|\x85|\xad|\u0600|\u200b|\u200d|\u180e|\ue000|\ufeff|\ufffd",
    "spaces and their marks": "\t|\n|\r\n|\x0b|\xa0|\u2028|\u3000|  |     |▁|Ġ",
    "too long for WordPiece": "x" * 101,
}
FRAGMENTS = [fragment for group in FRAGMENT_GROUPS.values() for fragment in group.split("|")] + [" "] * 30


@cache
def settled_characters():
    """Those of Unicode 3.2 less most ideographs, emoji, and later ones that `tokenizers` treats specially."""
    old = (chr(code) for code in [*range(0x3500), *range(0x9F00, 0xAD00), *range(0xD700, 0x20000)])
    later = [
        0x8D4,
        0x8E2,
        0x1CF2,
        0x2E43,
        0x32FF,
        0xA9BD,
        0x111C9,
        0x1171E,
        0x11938,
        *range(0x1F300, 0x1F650),
    ]
    assigned = [
        character for character in old if unicodedata.ucd_3_2_0.category(character) not in ("Cn", "Cs", "Co")
    ]
    return assigned + [chr(code) for code in later]


def awkward_rows(count, seed=1):
    generator = random.Random(seed)

    def text():
        sources = generator.choices([FRAGMENTS, settled_characters()], [6, 1], k=generator.randrange(14))
        return "".join(map(generator.choice, sources))

    singles = [{"text": text()} for _ in range(count)]
    pairs = [{"text": text(), "text_pair": text()} for _ in range(count // 4)]
    long_word = "".join(generator.choices(["the", "a", "dress", "Well", "it"], k=10 * count))
    return [{"text": ""}, {"text": "", "text_pair": ""}, {"text": long_word}, *singles, *pairs]


def assert_same_tokens(folder, reference, rows, tmp_path):
    reference.no_truncation()
    reference.no_padding()
    # A file holds single texts or pairs, not both.
    singles = [row for row in rows if "text_pair" not in row]
    pairs = [row for row in rows if "text_pair" in row]
    answers = []
    for part in (singles, pairs):
        answers += json_lines("tokenize", folder, "--input", write_json_lines(tmp_path / "rows.jsonl", part))
    for row, answer in zip(singles + pairs, answers, strict=True):
        expected = reference.encode(row["text"], row.get("text_pair"))
        assert answer["ids"] == expected.ids, ascii(row)
        assert answer["offsets"] == [list(offsets) for offsets in expected.offsets], ascii(row)
        assert answer["tokens"] == [reference.id_to_token(id) for id in expected.ids], ascii(row)
        assert answer["type_ids"] == expected.type_ids, ascii(row)


SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "[MASK]"]
TEMPLATE = processors.TemplateProcessing(
    single="<s> $A </s>", pair="<s> $A </s> </s>:1 $B:1 </s>:2", special_tokens=[("<s>", 0), ("</s>", 2)]
)


def train(kind, normalizer, pre_tokenizer, post_processor):
    options = {"vocab_size": 700, "special_tokens": SPECIAL_TOKENS, "show_progress": False}
    model, trainer = {
        "wordpiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**options)),
        "bpe": (
            models.BPE(),
            trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options),
        ),
        "unigram": (models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **options)),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.post_processor = post_processor
    tokenizer.train_from_iterator((row["text"][:200] for row in awkward_rows(300, seed=2)), trainer)
    tokenizer.add_tokens(
        [
            AddedToken("Clary", normalized=True),
            AddedToken("solo", single_word=True, normalized=False),
            AddedToken("<mask>", lstrip=True, normalized=True),
            AddedToken("<mask", normalized=True),
            AddedToken("<L>", lstrip=True, normalized=False),
            AddedToken("<R>", lstrip=True, rstrip=True, normalized=False),
        ]
    )
    return tokenizer


PIPELINES = {
    "bert": (
        "wordpiece",
        normalizers.BertNormalizer(),
        pre_tokenizers.BertPreTokenizer(),
        processors.BertProcessing(("</s>", 2), ("<s>", 0)),
    ),
    "bert-as-written": (
        "wordpiece",
        normalizers.BertNormalizer(clean_text=False, handle_chinese_chars=False, lowercase=False),
        pre_tokenizers.BertPreTokenizer(),
        TEMPLATE,
    ),
    "stripped-accents": (
        "wordpiece",
        normalizers.Sequence([normalizers.NFKD(), normalizers.Lowercase(), normalizers.StripAccents()]),
        pre_tokenizers.Whitespace(),
        None,
    ),
    "roberta": (
        "bpe",
        None,
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False),
    ),
    "roberta-prefix-space": (
        "bpe",
        normalizers.NFC(),
        pre_tokenizers.ByteLevel(add_prefix_space=True),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=True),
    ),
    "unsplit-bytes": (
        "bpe",
        normalizers.NFD(),
        pre_tokenizers.ByteLevel(use_regex=False),
        processors.Sequence([processors.ByteLevel(), TEMPLATE]),
    ),
    "xlm-r": (
        "unigram",
        normalizers.NFKC(),
        pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]),
        TEMPLATE,
    ),
    "collapsed-spaces": (
        "unigram",
        normalizers.Sequence(
            [normalizers.Replace("...", "…"), normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), "▁")]
        ),
        pre_tokenizers.Metaspace(prepend_scheme="first"),
        TEMPLATE,
    ),
    "unsplit-unigram": (
        "unigram",
        None,
        pre_tokenizers.Metaspace(prepend_scheme="never", split=False),
        TEMPLATE,
    ),
}


def load_json(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.mark.parametrize("name", PIPELINES)
def test_a_trained_tokenizer_gives_the_same_tokens(name, tmp_path):
    train(*PIPELINES[name]).save(str(tmp_path / "tokenizer.json"))
    assert_same_tokens(tmp_path, load_json(tmp_path), awkward_rows(2000), tmp_path)


def test_an_unsupported_step_is_named(tmp_path):
    tokenizer = train(*PIPELINES["bert"])
    tokenizer.pre_tokenizer = pre_tokenizers.UnicodeScripts()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert "UnicodeScripts is not supported" in refusal("tokenize", tmp_path, "text")


def read_table(name, **dialect):
    path = data_file(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.DictReader(file, **dialect))


@cache
def real_rows():
    """Every text in the test data."""
    tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
    texts = []
    for name, column, dialect in [
        ("reviews/clothing_reviews.csv.gz", "Review Text", {}),
        ("reviews/clothing_reviews.csv.gz", "Title", {}),
        ("reviews/sentiment-train.tsv.gz", "review_body", {"delimiter": "\t"}),
        ("reviews/sentiment-validation.tsv", "review_body", {"delimiter": "\t"}),
        ("sst2/train.tsv.gz", "sentence", tabs),
        ("sst2/dev.tsv", "sentence", tabs),
    ]:
        texts += [row[column] for row in read_table(name, **dialect)]
    for name in ["wikigold/wikigold", "wnut17/train", "wnut17/dev"]:
        for sentence in data_file(f"ner/{name}.conll").read_text().strip().split("\n\n"):
            texts.append(" ".join(line.split("\t")[0] for line in sentence.split("\n")))
    with gzip.open(data_file("ner/ja-wikipedia/ner.jsonl.gz"), "rt") as file:
        texts += [json.loads(line)["text"] for line in file]
    pairs = read_table("sts/train.csv") + read_table("sts/dev.csv")
    return [{"text": text} for text in texts] + [
        {"text": row["sentence1"], "text_pair": row["sentence2"]} for row in pairs
    ]


def tokenizer_files(model):
    from huggingface_hub import snapshot_download

    patterns = ["config.json", "*token*.json", "vocab.*", "merges.txt", "sentencepiece.bpe.model"]
    return Path(snapshot_download(model, allow_patterns=patterns))


def copy_tokenizer(model, tmp_path, without=(), **settings):
    folder = tmp_path / "model"
    shutil.copytree(tokenizer_files(model), folder, ignore=shutil.ignore_patterns("*.safetensors", *without))
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    return folder


def auto_tokenizer(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


@pytest.mark.full
@pytest.mark.parametrize("model", WITH_TOKENIZER_JSON)
def test_real_text_gives_the_same_tokens(model, tmp_path):
    folder = tokenizer_files(model)
    assert_same_tokens(folder, load_json(folder), real_rows(), tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("model", WITH_TOKENIZER_JSON)
def test_awkward_text_gives_the_same_tokens(model, tmp_path):
    every_character = [
        {"text": f"{character}a{character}1 {character}\u0301"} for character in settled_characters()
    ]
    folder = tokenizer_files(model)
    assert_same_tokens(folder, load_json(folder), awkward_rows(20000) + every_character, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("model", [NER, SENTIMENT, ROBERTA, XLM_R])
def test_older_files_match_transformers(model, tmp_path):
    folder = copy_tokenizer(model, tmp_path, without=["tokenizer.json"])
    rows = awkward_rows(4000) + real_rows()[::10]
    assert_same_tokens(folder, auto_tokenizer(folder).backend_tokenizer, rows, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("model", WITH_TOKENIZER_JSON)
def test_files_saved_by_transformers_give_the_same_tokens(model, tmp_path):
    tokenizer = auto_tokenizer(tokenizer_files(model))
    tokenizer.add_tokens(["Clary", AddedToken("solo", single_word=True)])
    tokenizer.save_pretrained(tmp_path)
    assert_same_tokens(tmp_path, load_json(tmp_path), awkward_rows(4000), tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("without", [[], ["tokenizer.json"]], ids=["json", "older"])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (BERT, {"do_lower_case": False, "tokenize_chinese_chars": False}),
        (CASED_BERT, {"strip_accents": True, "additional_special_tokens": ["<L>"]}),
        (ROBERTA, {"add_prefix_space": True}),
        (
            ROBERTA,
            {
                "trim_offsets": False,
                "mask_token": {"__type": "AddedToken", "content": "<mask>", "lstrip": True},
            },
        ),
        (XLM_R, {"add_prefix_space": False}),
    ],
)
def test_settings_apply_as_in_transformers(model, settings, without, tmp_path):
    folder = copy_tokenizer(model, tmp_path, without, **settings)
    assert_same_tokens(folder, auto_tokenizer(folder).backend_tokenizer, awkward_rows(2000), tmp_path)


@pytest.mark.full
def test_the_older_list_of_added_tokens_matches_transformers(tmp_path):
    folder = copy_tokenizer(SENTIMENT, tmp_path, additional_special_tokens=["<L>"])
    (folder / "added_tokens.json").write_text(json.dumps({"<L>": 30523, "Clary": 30522}))
    assert_same_tokens(folder, auto_tokenizer(folder).backend_tokenizer, awkward_rows(2000), tmp_path)

"""The options that several commands share."""

from typing import Annotated

from typer import Option

from jaxdebias.errors import JaxdebiasError

Model = Annotated[str, Option(metavar="NAME_OR_DIR", help="A name on the hub, or a folder.")]
Revision = Annotated[str | None, Option(help="The hub's branch, tag or commit.")]
Dtype = Annotated[str, Option(help="float32, tensorfloat32, bfloat16, float16, int8 or auto.")]
SourceLang = Annotated[str | None, Option("--from", metavar="LANG", help="The source language.")]
TargetLang = Annotated[str | None, Option("--to", metavar="LANG", help="The target language.")]
Beam = Annotated[int | None, Option("--beam", metavar="N", help="The beam size.")]
Fast = Annotated[bool, Option("--fast", help="Score only a shortlist of tokens. Approximate.")]
Method = Annotated[
    str | None,
    Option(
        metavar="SPEC",
        help="Such as 's-hsr' or 'cs:alpha=0.6 length-norm'. It has a default.",
    ),
]
LengthPredictor = Annotated[
    str | None, Option(metavar="FILE", help="From fit-length, for methods that expect a length.")
]
Devices = Annotated[
    str | None, Option(metavar="N,N", help="Local devices by number. By default, all.")
]

Ensemble = Annotated[
    list[str] | None, Option(metavar="NAME_OR_DIR", help="A further model to average. Repeatable.")
]
EnsembleWeights = Annotated[
    str | None, Option(metavar="W,W", help="One for each model, that of --model first.")
]
Prompt = Annotated[
    str | None,
    Option(metavar="TEXT", help="For a decoder-only model, with {text} for the sentence."),
]
Shard = Annotated[bool, Option("--shard", help="Split the model over the devices.")]
MatchModel = Annotated[
    str | None,
    Option(metavar="NAME_OR_DIR", help="A BERT or XLM-R encoder, for the feature match."),
]

Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where the result goes.")]
NBestOut = Annotated[str | None, Option(metavar="FILE", help="Also save the ranked lists.")]
NBestFormat = Annotated[str | None, Option(help="For --nbest-out: native, the default, or moses.")]
Source = Annotated[str | None, Option(metavar="FILE", help="The source text, line by line.")]
Encoding = Annotated[str, Option(help="Of the files read, unless they have a byte order mark.")]
NormalizedCosts = Annotated[
    bool, Option("--normalized-costs", help="Scores are positive costs a token, as in Nematus.")
]
LengthPenalty = Annotated[
    float | None, Option(help="That CTranslate2, Sockeye or OpenNMT-py ran with.")
]
ListSize = Annotated[int | None, Option(help="CTranslate2's num_hypotheses.")]
LengthOffset = Annotated[
    float | None, Option(help="Sockeye's beta, or 5 for the wu penalty of OpenNMT-py and Eole.")
]
LogBase = Annotated[str | None, Option(help="Of fairseq's scores: e before 2020, and 2 since.")]
JoinSubwords = Annotated[bool, Option("--join-subwords", help="Undo '@@ ' and '▁' in the lists.")]
Signature = Annotated[bool, Option("--signature", help="Print what is needed to repeat the run.")]

References = Annotated[
    list[str], Option("--reference", "-r", metavar="FILE", help="Repeat it for several.")
]
Tokenize = Annotated[str | None, Option(help="sacreBLEU's tokenizer. By default, the language's.")]
Lowercase = Annotated[bool, Option("--lowercase", help="Ignore case in BLEU.")]


def device_numbers(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise JaxdebiasError(f"--devices takes numbers such as 0,2, not {text!r}") from None


def weights(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise JaxdebiasError(
            f"--ensemble-weights takes numbers such as 2,1, not {text!r}"
        ) from None

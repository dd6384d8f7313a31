"""The options that several commands share."""

from typing import Annotated, Any

from typer import Option


def file_option(help: str, *flags: str) -> Any:
    return Option(*flags, metavar="FILE", help=help)


def model_option(help: str) -> Any:
    return Option(metavar="NAME_OR_DIR", help=help)


Model = Annotated[str, model_option("A name on the hub, a folder, or firefox.")]
SourceLang = Annotated[str | None, Option("--from", metavar="LANG", help="The source language.")]
TargetLang = Annotated[str | None, Option("--to", metavar="LANG", help="The target language.")]
Beam = Annotated[int | None, Option("--beam", metavar="N", help="The beam size.")]
Fast = Annotated[bool, Option("--fast", help="Score only a shortlist of tokens. Approximate.")]
Method = Annotated[
    str | None, Option(metavar="SPEC", help="Such as 's-hsr' or 'cs:alpha=0.6 length-norm'.")
]
LengthPredictor = Annotated[
    str | None, file_option("From fit-length, for methods that expect a length.")
]
MatchModel = Annotated[str | None, model_option("A BERT or XLM-R encoder, for the feature match.")]
Metric = Annotated[str | None, model_option("A neural metric: COMET or MetricX-24.")]
Dtype = Annotated[str, Option(help="float32, tensorfloat32, bfloat16, float16, int8 or auto.")]
Devices = Annotated[
    str | None, Option(metavar="N,N", help="Local devices by number. By default, all.")
]

Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where the result goes.")]
NBestOut = Annotated[str | None, file_option("Also save the ranked lists.")]
NBestFormat = Annotated[str | None, Option(help="For --nbest-out: native, the default, or moses.")]
Source = Annotated[str | None, file_option("The source text, line by line.")]
Encoding = Annotated[str, Option(help="Of the files read, unless they have a byte order mark.")]
Signature = Annotated[bool, Option("--signature", help="Print what is needed to repeat the run.")]

References = Annotated[
    list[str], Option("--reference", "-r", metavar="FILE", help="Repeat it for several.")
]
Tokenize = Annotated[str | None, Option(help="sacreBLEU's tokenizer. By default, the language's.")]
Lowercase = Annotated[bool, Option("--lowercase", help="Ignore case in BLEU.")]
Latex = Annotated[bool, Option("--latex", help="Print the table for a paper, in LaTeX.")]
WorkDir = Annotated[
    str | None, Option(metavar="DIR", help="Keep decoded lists here, to resume from.")
]

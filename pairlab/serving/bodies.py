"""The bodies of requests and answers: those of Text Embeddings Inference, of OpenAI's embeddings, and of the index."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import PydanticCustomError

from pairlab.inference.tables import without_surrogates

MOST_TOP_K = 100


def expecting(what: str) -> WrapValidator:
    """Say in one sentence what a field takes, where pydantic would report on each member of its union."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("expected", "Input should be {what}", {"what": what}) from None

    return WrapValidator(validate)


Text = Annotated[str, AfterValidator(without_surrogates)]
Texts = Annotated[list[Text], Field(min_length=1)]
TextOrTexts = Annotated[Text | Texts, expecting("a string, or a list of one or more strings")]
Example = Annotated[list[Text], Field(min_length=1, max_length=2)]
Examples = Annotated[list[Example], Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Cell = Annotated[str | int | float | bool | None, expecting("a string, a number, a boolean or null")]
Id = Annotated[Text | int, expecting("a string or a whole number")]
NoRawScores = Annotated[Literal[False], expecting("false or left out: this server gives no logits")]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class TeiBody(Body):
    truncate: bool | None = Field(None, description="If false, a text that the model cannot read whole gets a 413.")
    truncation_direction: Literal["right", "Right"] | None = None


class EmbedBody(TeiBody):
    inputs: TextOrTexts = Field(examples=["The shop opens at nine."])
    normalize: bool = True
    dimensions: Count | None = None
    prompt_name: Annotated[None, expecting("null. Start the server with --prompt")] = None


class HubParameters(Body):
    top_k: Count | None = None
    function_to_apply: None = None


class PredictBody(TeiBody):
    inputs: Annotated[
        Text | Example | Examples, expecting("a string, a pair [a, b], or a batch [[a], ...] or [[a, b], ...]")
    ]
    raw_scores: NoRawScores = False
    parameters: HubParameters | None = Field(None, description="As InferenceClient sends. The answer is then a batch.")


class Prediction(BaseModel):
    label: str
    score: float
    predicted: bool | None = Field(default=None, description="True for the class or tags that are decided on.")
    unfamiliar: bool | None = Field(default=None, description="True if the text is like no labelled one.")


class RerankBody(TeiBody):
    query: Text
    texts: Texts
    raw_scores: NoRawScores = False
    return_text: bool = False


class Rank(BaseModel):
    index: int
    score: float
    text: str | None = None


class OpenAiBody(Body):
    input: TextOrTexts = Field(examples=["The shop opens at nine."])
    model: Text | None = Field(None, description="Is only sent back: a server has one model.")
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: Count | None = None


class OpenAiEmbedding(BaseModel):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str


class OpenAiUsage(BaseModel):
    prompt_tokens: int
    total_tokens: int


class OpenAiEmbeddings(BaseModel):
    object: Literal["list"] = "list"
    data: list[OpenAiEmbedding]
    model: str
    usage: OpenAiUsage


class RowsBody(Body, extra="forbid"):
    # Only dicts: the library would take a string in place of the rows for the name of a file.
    rows: list[dict[Text, Cell]] = Field(min_length=1, examples=[[{"id": "T-1", "text": "I cannot log in."}]])


class QueryBody(RowsBody):
    top_k: int = Field(5, ge=1, le=MOST_TOP_K)


class Pairs(BaseModel):
    pairs: list[dict[str, Any]] = Field(description="The rows of the pairs file of `pairlab mine`.")


class RemoveBody(Body, extra="forbid"):
    ids: list[Id] = Field(min_length=1)


class Size(BaseModel):
    records: int = Field(description="How many records the index has now.")


class Added(Size):
    added: int = Field(description="How many of the rows were stored.")

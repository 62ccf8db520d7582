"""A model's endpoints, as Text Embeddings Inference and OpenAI define them. It has only those that it can serve."""

import base64

from fastapi import APIRouter, HTTPException

from pairlab.inference.answers import Answer
from pairlab.inference.batching import Example
from pairlab.inference.predictor import Predictor
from pairlab.serving import bodies
from pairlab.serving.admission import Limits
from pairlab.serving.metrics import Metrics
from pairlab.serving.served_model import ServedModel


def _predictions(answer: Answer) -> list[bodies.Prediction]:
    """List the classes by probability, after those that are predicted: a threshold can choose a less likely one."""
    if "probabilities" not in answer:
        return [bodies.Prediction(label="score", score=answer["score"])]
    chosen = answer["prediction"] if isinstance(answer["prediction"], list) else [answer["prediction"]]
    predictions = [
        bodies.Prediction(label=label, score=score, predicted=label in chosen, unfamiliar=answer.get("unfamiliar"))
        for label, score in answer["probabilities"].items()
    ]
    return sorted(predictions, key=lambda one: (one.predicted, one.score), reverse=True)


def _as_batch(inputs: str | list[str] | list[list[str]]) -> tuple[list[Example], bool]:
    """Return the examples, and whether they came as a batch. A flat list is one example."""
    if isinstance(inputs, str):
        return [(inputs,)], False
    batch = [tuple(one) for one in inputs if isinstance(one, list)]
    if batch:
        return batch, True
    return [tuple(map(str, inputs))], False


def _add_predict(router: APIRouter, served: ServedModel, is_main: bool) -> None:
    @router.post("/predict", response_model_exclude_none=True)
    async def predict(body: bodies.PredictBody) -> list[bodies.Prediction] | list[list[bodies.Prediction]]:
        """Give the probability of each class, or the score, for a text or a pair, or for each of a batch."""
        examples, is_batch = _as_batch(body.inputs)
        predictions = list(map(_predictions, await served.predict("inputs", examples, body.truncate)))
        if body.parameters:
            return [classes[: body.parameters.top_k] for classes in predictions]
        return predictions if is_batch else predictions[0]

    if is_main:
        router.post("/", response_model_exclude_none=True, include_in_schema=False)(predict)


def _add_rerank(router: APIRouter, served: ServedModel) -> None:
    @router.post("/rerank", response_model_exclude_none=True)
    async def rerank(body: bodies.RerankBody) -> list[bodies.Rank]:
        """Score the query with each text, and list the best first."""
        if not body.query.strip():
            raise HTTPException(422, "query: the text is empty.")
        answers = await served.predict("texts", [(body.query, text) for text in body.texts], body.truncate)
        ranks = []
        for index, (text, answer) in enumerate(zip(body.texts, answers, strict=True)):
            ranks.append(bodies.Rank(index=index, score=answer["score"], text=text if body.return_text else None))
        return sorted(ranks, key=lambda rank: rank.score, reverse=True)


def _add_embeddings(router: APIRouter, served: ServedModel, is_main: bool) -> None:
    @router.post("/embed")
    async def embed(body: bodies.EmbedBody) -> list[list[float]]:
        """Give a sentence vector for each text."""
        vectors, _ = await served.embed("inputs", body.inputs, body.normalize, body.dimensions, body.truncate)
        return vectors.tolist()

    @router.post("/v1/embeddings")
    async def openai_embeddings(body: bodies.OpenAiBody) -> bodies.OpenAiEmbeddings:
        """Give a sentence vector of length 1 for each text, in OpenAI's form."""
        vectors, tokens = await served.embed("input", body.input, True, body.dimensions, truncate=True)
        embeddings = vectors.tolist()
        if body.encoding_format == "base64":
            embeddings = [base64.b64encode(vector.tobytes()).decode() for vector in vectors.astype("<f4")]
        return bodies.OpenAiEmbeddings(
            data=[bodies.OpenAiEmbedding(index=index, embedding=one) for index, one in enumerate(embeddings)],
            model=body.model or "pairlab",
            usage=bodies.OpenAiUsage(prompt_tokens=tokens, total_tokens=tokens),
        )

    if is_main:
        router.post("/", include_in_schema=False)(embed)


def model_routes(model: Predictor, limits: Limits, metrics: Metrics) -> APIRouter:
    """Make the endpoints. `/`, where InferenceClient posts by default, embeds for a plain encoder and else predicts."""
    router = APIRouter()
    served = ServedModel(model, limits, metrics)
    is_encoder = all(member.encoder_only for member in model.members)
    _add_predict(router, served, is_main=not is_encoder)
    # Without a positive class, `score` is the confidence in any answer, and ranks nothing.
    if model.texts != 1 and (model.classes is None or model.positive is not None):
        _add_rerank(router, served)
    if all(member.gives_vectors for member in model.members):
        _add_embeddings(router, served, is_main=is_encoder)
    return router

"""The Flask application of `avsr serve`, which joins the page's parts and guards all of them."""

from flask import Flask, Response, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from avsr.errors import AvsrError, one_line
from avsr.web import live
from avsr.web.access import Access
from avsr.web.context import Context
from avsr.web.phrases import routes as phrases
from avsr.web.videos import routes as videos

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(context: Context, access: Access | None = None) -> Flask:
    """Build the application. By default it answers only to this computer's own names."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = context.max_upload
    app.before_request((access or Access()).check)
    for part in (videos, live, phrases):
        app.register_blueprint(part.blueprint(context))

    @app.context_processor
    def template_values() -> dict[str, Context]:
        return {"context": context}

    @app.errorhandler(AvsrError)
    @app.errorhandler(OSError)
    def report_mistake(error: AvsrError | OSError) -> ResponseReturnValue:
        return _error_response(one_line(error), 400 if isinstance(error, AvsrError) else 500)

    @app.errorhandler(ValidationError)
    def report_invalid_request(error: ValidationError) -> ResponseReturnValue:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the request"
        return _error_response(f"{place}: {first['msg']}", 400)

    @app.errorhandler(HTTPException)
    def report_status(error: HTTPException) -> ResponseReturnValue:
        return _error_response(error.description or error.name, error.code or 500)

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        return response

    return app


def _error_response(message: str, status: int) -> ResponseReturnValue:
    """A page for a person who opened the address, and JSON for a script."""
    if request.accept_mimetypes.best == "text/html":
        return render_template("error.html", message=message), status
    return {"error": message}, status

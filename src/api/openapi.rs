//! The API's OpenAPI description, and the page that browses it.

use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::problem;
use crate::model::{Problem, RunName};

/// Returns the parts of the description that belong to no route: the error schema and the
/// authentication.
pub fn base() -> openapi::OpenApi {
    #[derive(OpenApi)]
    #[openapi(components(schemas(Problem, RunName)), security((), ("token" = [])))]
    struct Base;

    let mut spec = Base::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    spec.components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    spec
}

/// Serves `/openapi.json` and `/docs`.
pub fn swagger_ui(mut spec: openapi::OpenApi) -> SwaggerUi {
    let problem = ResponseBuilder::new()
        .description("The request was refused, or failed")
        .content(
            problem::MEDIA_TYPE,
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    for path in spec.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post].into_iter().flatten() {
            let responses = &mut operation.responses.responses;
            responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    // The page would otherwise send the description to a validator on the internet.
    SwaggerUi::new("/docs")
        .url("/openapi.json", spec)
        .config(Config::default().validator_url("none"))
}

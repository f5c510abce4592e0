"""Have mypy check the names that it otherwise takes on trust.

They are a TypedDict's keys in `.get`, and the keywords of `structs.replace` and `format_command`.
"""

from collections.abc import Callable, Container

from mypy.nodes import StrExpr, TypeInfo
from mypy.plugin import FunctionContext, MethodContext, Plugin
from mypy.plugins.default import typed_dict_get_callback
from mypy.types import Instance, Type, TypedDictType, get_proper_type

_REQUEST = "wslcuda.settings.request.Request"


class NamesPlugin(Plugin):
    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return _check_replace if fullname == "msgspec.structs.replace" else None

    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        if fullname == "typing.Mapping.get":
            return _check_get
        return self._check_settings if fullname.endswith(".format_command") else None

    def _check_settings(self, context: MethodContext) -> Type:
        symbol = self.lookup_fully_qualified(_REQUEST)
        if symbol and isinstance(symbol.node, TypeInfo) and "changes" in context.callee_arg_names:
            _check_keywords(context, "Request", symbol.node.names)
        return context.default_return_type


def _check_get(context: MethodContext) -> Type:
    key = next(iter(context.args[0]), None) if context.args else None
    owner = context.type
    if (
        isinstance(owner, TypedDictType)
        and isinstance(key, StrExpr)
        and key.value not in owner.items
    ):
        context.api.fail(f'TypedDict has no key "{key.value}"', key)
    return typed_dict_get_callback(context)


def _check_replace(context: FunctionContext) -> Type:
    struct = get_proper_type(context.default_return_type)
    if isinstance(struct, Instance):
        fields = {name for base in struct.type.mro for name in base.names}
        _check_keywords(context, struct.type.name, fields)
    return context.default_return_type


def _check_keywords(
    context: FunctionContext | MethodContext, owner: str, fields: Container[str]
) -> None:
    for name in context.arg_names[-1]:
        if name and name not in fields:
            context.api.fail(f'"{owner}" has no field "{name}"', context.context)


def plugin(_version: str) -> type[Plugin]:
    return NamesPlugin

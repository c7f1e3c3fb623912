"""Source that runs inside the sandbox before a model's code.

It is a convenience and guards nothing: code may change it, and the host checks every call.
"""

CALL = "_peteos_call"
TAG = "\0peteos"
"""Starts a tuple that stands for a record or for a member of an enum."""

PRELUDE = f"""
from dataclasses import dataclass as _peteos_dataclass
_peteos = None
_peteos_classes = {{}}

def _peteos_show(value, _):
    if value is None:
        return None
    return (value if type(value) is str and value else repr(value))[:100_000]

async def _peteos_wait(value, _):
    if type(value).__name__ in ('coroutine', 'Future', 'Task'):
        return await value
    return value

def _peteos_lenient(function, _):
    return lambda *args, **kwargs: function(*[_peteos_wait(arg, _) for arg in args], **kwargs)

def _peteos_listed(value):
    name = type(value).__name__
    if name in ('range', 'map', 'filter', 'zip', 'enumerate', 'reversed') or name[:5] == 'dict_':
        return list(value)
    return value

def _peteos_method(name):
    def method(self, /, *args, **kwargs):
        args = [_peteos_listed(arg) for arg in args]
        kwargs = {{key: _peteos_listed(arg) for key, arg in kwargs.items()}}
        tagged, value = {CALL}(name, args, kwargs)
        return _peteos_build(value) if tagged else value
    return method

def _peteos_bind(class_name, names):
    methods = {{name: _peteos_method(name) for name in names}}
    return _peteos_dataclass(frozen=True)(type(class_name, (), methods))()

class _PeteosRecord:
    def __init__(self, /, *args, **kwargs):
        if args and args[0] is _peteos_classes:
            return
        name, fields = type(self).__name__, self._fields
        if len(args) > len(fields):
            raise TypeError(f'{{name}}() has only the fields {{fields}}')
        given = dict(zip(fields, args))
        for key, value in kwargs.items():
            if key not in fields or key in given:
                raise TypeError(f'{{name}}() got an unexpected {{key!r}}; its fields are {{fields}}')
            given[key] = value
        for key in fields:
            if key in given:
                setattr(self, key, given[key])
            elif key in self._defaults:
                setattr(self, key, _peteos_build(self._defaults[key]))
            elif key in self._required:
                raise TypeError(f'{{name}}() is missing the field {{key!r}}')
    def model_dump(self):
        return {{key: getattr(self, key) for key in self._fields if hasattr(self, key)}}
    def __getitem__(self, key):
        return _PeteosRecord.model_dump(self)[key]
    def __eq__(self, other):
        return type(other) is type(self) and self.model_dump() == other.model_dump()
    def __hash__(self):
        return hash(tuple(self.model_dump().values()))
    def __repr__(self):
        fields = ', '.join([f'{{key}}={{value!r}}' for key, value in self.model_dump().items()])
        return f'{{type(self).__name__}}({{fields}})'

class _PeteosMember:
    def __init__(self, value):
        for name, known in self._members:
            if known == value:
                self.name, self.value, self._peteos_member = name, known, True
                return
        raise ValueError(f'{{value!r}} is not a valid {{type(self).__name__}}')
    def __eq__(self, other):
        return self.value == (other.value if type(other) is type(self) else other)
    def __hash__(self):
        return hash(self.value)
    def __str__(self):
        return str(self.value)
    def __repr__(self):
        return f'{{type(self).__name__}}.{{self.name}}'

def _peteos_class(shape):
    key, name, attributes = shape
    if key not in _peteos_classes:
        base = _PeteosMember if '_members' in attributes else _PeteosRecord
        cls = _peteos_classes[key] = type(name, (base,), attributes)
        for member, value in attributes.get('_members', ()):
            if member not in ('name', 'value'):
                setattr(cls, member, cls(value))
    return _peteos_classes[key]

def _peteos_build(value):
    kind = type(value)
    if kind is dict:
        return {{_peteos_build(key): _peteos_build(item) for key, item in value.items()}}
    if kind is tuple and len(value) == 3 and value[0] == {TAG!r}:
        cls = _peteos_class(value[1])
        if '_members' in value[1][2]:
            return cls(value[2])
        record = cls(_peteos_classes)
        for key, item in value[2].items():
            setattr(record, key, _peteos_build(item))
        return record
    if kind in (list, tuple, set, frozenset):
        return kind([_peteos_build(item) for item in value])
    return value

def _peteos_adopt(name, function, takes_self, calls):
    def bare(*args, **kwargs):
        calls.add(name)
        if args and args[0] is self:
            args = args[1:]
        return function(self, *args, **kwargs) if takes_self else function(*args, **kwargs)
    setattr(type(self), name, lambda _self, /, *args, **kwargs: bare(*args, **kwargs))
    return bare
"""

"""A stock Django REST framework API with session cookies, in one file."""
import sys

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{sys.argv[1]}.db"}},
    REST_FRAMEWORK={
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "PAGE_SIZE": 2,
    },
)
django.setup()

from django.contrib import auth
from django.core.management import call_command
from django.db import connection, models
from django.http import JsonResponse
from django.middleware.csrf import get_token
from django.urls import path
from rest_framework import routers, serializers, viewsets


class Task(models.Model):
    text = models.CharField(max_length=20)

    class Meta:
        app_label = "tasks"


class TaskSerializer(serializers.ModelSerializer):
    class Meta:
        model = Task
        fields = ["id", "text"]


class Tasks(viewsets.ModelViewSet):
    queryset = Task.objects.order_by("id")
    serializer_class = TaskSerializer


def sign_in(request):
    auth.login(request, auth.get_user_model().objects.get_or_create(username="ann")[0])
    return JsonResponse({})


def sign_out(request):
    auth.logout(request)
    return JsonResponse({})


router = routers.SimpleRouter()
router.register("api/tasks", Tasks)
urlpatterns = [
    *router.urls,
    path("api/csrf/", lambda request: JsonResponse({"token": get_token(request)})),
    path("api/sign-in/", sign_in),
    path("api/sign-out/", sign_out),
]

call_command("migrate")
with connection.schema_editor() as editor:
    editor.create_model(Task)
call_command("runserver", f"127.0.0.1:{sys.argv[1]}", "--noreload")

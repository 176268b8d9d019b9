! Handles as integers, and as the types of Fortran 2008.
subroutine modern()
  use mpi_f08
  implicit none
  type(MPI_Comm) :: copy
  type(MPI_Datatype) :: kind
  call MPI_Comm_dup(MPI_COMM_WORLD, copy) ! @dup
  kind = MPI_REAL
  call MPI_Barrier(copy) ! @modern
end subroutine

program handles
  use mpi
  implicit none
  integer :: rank, half, kind, column, request, op, ierr, status(MPI_STATUS_SIZE), data(8), comms(2)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half, ierr) ! @split
  kind = MPI_DOUBLE_PRECISION
  op = MPI_SUM
  comms = [MPI_COMM_SELF, MPI_COMM_NULL]
  call MPI_Type_vector(3, 1, 2, MPI_INTEGER, column, ierr) ! @vector
  call MPI_Sendrecv(data, 2, MPI_INTEGER, rank, 9, data(3), 2, MPI_INTEGER, rank, 9, MPI_COMM_WORLD, status, ierr)
  call MPI_Irecv(data, 2, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, request, ierr) ! @irecv
  call modern() ! @look
  call MPI_Wait(request, status, ierr)
end program
